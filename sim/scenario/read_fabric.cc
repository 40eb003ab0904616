#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/text/quantity.h"
#include "sim/scenario/bounds.h"
#include "sim/scenario/names.h"
#include "sim/scenario/sections.h"

namespace mprud::sim {
namespace {

constexpr auto kFabricKeys = std::to_array<std::string_view>(
    {"kind",      "leaves",     "spines",          "hosts_per_leaf",   "k",       "file",
     "host_rate", "link_rate",  "link_delay",      "buffer",           "ecn",     "pfc",
     "mtu",       "routing",    "scatter_entries", "queue_pair_cache", "servers", "rails",
     "groups",    "dimensions", "planes",          "inside_rate",      "reroute"});
constexpr auto kCacheKeys = std::to_array<std::string_view>({"entries", "miss"});

constexpr uint32_t kMinMtu = 256;
constexpr uint32_t kMaxMtu = 4096;
constexpr uint32_t kMaxCacheEntries = 1 << 24;

// What the scenario says of links holds over what its topology file says.
void ReadLinks(const Field& section, FabricSpec& fabric) {
  std::optional<Rate> host_rate;
  std::optional<Rate> link_rate;
  std::optional<Rate> inside_rate;
  std::optional<Duration> link_delay;
  if (const auto field = section.Find("inside_rate")) {
    inside_rate = field->Speed();
    const auto* graph = std::get_if<Topology>(&fabric.file);
    if (fabric.kind == FabricKind::kRails) {
      fabric.inside_rate = *inside_rate;
    } else if (graph == nullptr || std::ranges::none_of(graph->links, &Link::is_inside)) {
      field->Warn("is not used, as the fabric has no servers");
    }
  }
  if (const auto field = section.Find("host_rate")) host_rate = field->Speed();
  if (const auto field = section.Find("link_rate")) link_rate = field->Speed();
  if (const auto field = section.Find("link_delay")) link_delay = field->Interval();
  const auto read = [&](Rate& rate, Duration& delay, bool to_host) {
    rate = (to_host ? host_rate : link_rate).value_or(rate);
    delay = link_delay.value_or(delay);
  };
  if (auto* tree = std::get_if<Tree>(&fabric.file)) {
    for (Tier& tier : tree->tiers) {
      read(tier.rate, tier.link_delay, &tier == tree->tiers.data());
      if (section.Find("buffer")) tier.up_buffer_bytes = tier.down_buffer_bytes = std::nullopt;
    }
  } else if (auto* graph = std::get_if<Topology>(&fabric.file)) {
    for (Link& link : graph->links) {
      if (link.is_inside) {
        link.rate = inside_rate.value_or(link.rate);
      } else {
        read(link.rate, link.delay, std::min(link.from, link.to) < graph->hosts);
      }
    }
  } else {
    read(fabric.host_rate, fabric.link_delay, true);
    read(fabric.link_rate, fabric.link_delay, false);
  }
}

void CheckQueuesOfFile(const Field& section, const FabricSpec& fabric) {
  const auto* tree = std::get_if<Tree>(&fabric.file);
  if (tree == nullptr) return;
  for (const Tier& tier : tree->tiers) {
    const uint64_t least = std::min(tier.up_buffer_bytes.value_or(UINT64_MAX),
                                    tier.down_buffer_bytes.value_or(UINT64_MAX));
    if (least >= fabric.mtu + kOverheadBytes) continue;
    section.FailBetween("file", "mtu",
                        fmt::format("the file has a queue of {} bytes, less than one packet of {}; "
                                    "raise it there, or set the key 'buffer'",
                                    least, fabric.mtu + kOverheadBytes));
  }
}

QueuePairCache ReadCache(const Field& section) {
  section.AllowKeys(kCacheKeys);
  QueuePairCache cache;
  if (const auto field = section.Find("entries")) {
    cache.entries = field->Count32(1, kMaxCacheEntries);
  } else {
    section.Fail("needs the key 'entries'; write it like {entries: 256, miss: 1us}");
  }
  if (const auto field = section.Find("miss")) cache.miss = field->Interval();
  return cache;
}

uint32_t ReadMtu(const Field& field) {
  const uint64_t mtu = field.Parse(ParseSize);
  if (mtu >= kMinMtu && mtu <= kMaxMtu && std::has_single_bit(mtu)) {
    return static_cast<uint32_t>(mtu);
  }
  field.Fail(
      fmt::format("{} is not an RDMA MTU; use 256, 512, 1024, 2048 or 4096", Quote(field.Text())));
  return kMaxMtu;
}

void ReadEcn(const Field& field, FabricSpec& fabric) {
  const std::vector<Field> lengths = field.OneOrMore();
  if (lengths.size() != 2) {
    field.Fail(fmt::format("needs 2 queue lengths and has {}; write it like [40KB, 160KB]",
                           lengths.size()));
    return;
  }
  fabric.ecn_min_bytes = lengths[0].Size(0, kMaxBufferBytes);
  fabric.ecn_max_bytes = lengths[1].Size(0, kMaxBufferBytes);
  if (fabric.ecn_min_bytes > fabric.ecn_max_bytes) {
    const bool second_is_later = lengths[1].node().origin > lengths[0].node().origin;
    lengths[second_is_later ? 1 : 0].Fail(
        fmt::format("{} is above {}; put the shorter queue length first",
                    FormatSize(fabric.ecn_min_bytes), FormatSize(fabric.ecn_max_bytes)));
  }
}

}  // namespace

FabricSpec ReadFabric(const Field& section) {
  section.AllowKeys(kFabricKeys);
  FabricSpec fabric = ReadShape(section);
  ReadLinks(section, fabric);
  if (const auto field = section.Find("mtu")) fabric.mtu = ReadMtu(*field);
  if (const auto field = section.Find("buffer")) {
    fabric.buffer_bytes = field->Size(fabric.mtu + kOverheadBytes, kMaxBufferBytes);
  }
  if (const auto field = section.Find("ecn")) ReadEcn(*field, fabric);
  if (const auto field = section.Find("pfc")) fabric.pfc = field->Flag();
  if (const auto field = section.Find("routing")) {
    fabric.routing = static_cast<Routing>(field->Choice(kRoutingNames));
  }
  if (const auto field = section.Find("reroute"); field && Fold(field->Text()) != "never") {
    fabric.reroute = field->Interval();
  }
  if (const auto field = section.Find("scatter_entries")) {
    fabric.scatter_entries = field->Count32(1, 2);
  }
  if (const auto field = section.Find("queue_pair_cache")) {
    fabric.queue_pair_cache = ReadCache(*field);
  }
  CheckQueuesOfFile(section, fabric);
  return fabric;
}

}  // namespace mprud::sim
