#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "sim/controllers/registry.h"
#include "sim/scenario/names.h"
#include "sim/scenario/sections.h"

namespace mprud::sim {
namespace {

constexpr auto kTransportKeys =
    std::to_array<std::string_view>({"kind", "paths", "placement", "peer_timeout", "controller",
                                     "lanes", "buffers", "first_sequence", "idle_after"});

constexpr uint32_t kMaxPaths = 64;
constexpr uint32_t kMaxLanes = 1024;
constexpr uint32_t kMaxBuffers = 65'536;

}  // namespace

void ReadTransport(const Field& section, TransportSpec& transport) {
  if (const auto field = section.Find("kind")) {
    transport.kind = static_cast<TransportKind>(field->Choice(kTransportKindNames));
  }
  section.AllowKeys(kTransportKeys);
  if (const auto field = section.Find("paths")) transport.paths = field->Count32(1, kMaxPaths);
  if (const auto field = section.Find("placement")) {
    transport.placement = static_cast<Placement>(field->Choice(kPlacementNames));
  }
  if (const auto field = section.Find("peer_timeout")) {
    transport.peer_timeout = field->Interval(Duration(1));
  }
  if (const auto field = section.Find("controller")) {
    std::vector<std::string_view> names = {"default"};
    for (const auto& entry : Controllers()) names.push_back(entry.first);
    if (const size_t choice = field->Choice(names); choice > 0) {
      transport.controller = names[choice];
    }
  }
  if (const auto field = section.Find("lanes")) transport.lanes = field->Count32(0, kMaxLanes);
  if (const auto field = section.Find("buffers")) {
    transport.buffers = field->Count32(0, kMaxBuffers);
  }
  if (const auto field = section.Find("first_sequence")) {
    transport.first_sequence = field->Count32(0, UINT32_MAX);
  }
  if (const auto field = section.Find("idle_after")) {
    transport.idle_after = field->Interval(Duration(1));
  }
}

}  // namespace mprud::sim
