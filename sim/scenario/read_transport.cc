#include <cstdint>
#include <string_view>
#include <vector>

#include "core/wire/format.h"
#include "sim/controllers/registry.h"
#include "sim/scenario/names.h"
#include "sim/scenario/sections.h"

namespace mprud::sim {
namespace {

std::vector<std::string_view> TransportKeys() {
  std::vector<std::string_view> keys = {"kind",         "paths",         "placement",
                                        "peer_timeout", "controller",    "first_sequence",
                                        "idle_after",   "answers_first", "encrypt"};
  for (const PoolKey& pool : kPoolKeys) keys.push_back(pool.name);
  return keys;
}

}  // namespace

void ReadTransport(const Field& section, TransportSpec& transport) {
  if (const auto field = section.Find("kind")) {
    transport.kind = static_cast<TransportKind>(field->Choice(kTransportKindNames));
  }
  section.AllowKeys(TransportKeys());
  if (const auto field = section.Find("paths")) {
    transport.paths = field->Count32(1, wire::kMaxPaths);
  }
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
  for (const PoolKey& pool : kPoolKeys) {
    if (const auto field = section.Find(pool.name)) {
      transport.*pool.size = field->Count32(pool.least, pool.most);
    }
  }
  if (const auto field = section.Find("answers_first")) transport.answers_first = field->Flag();
  if (const auto field = section.Find("encrypt")) transport.has_key = field->Flag();
  if (const auto field = section.Find("first_sequence")) {
    transport.first_sequence = field->Count32(0, UINT32_MAX);
  }
  if (const auto field = section.Find("idle_after")) {
    transport.idle_after = field->Interval(Duration(1));
  }
}

}  // namespace mprud::sim
