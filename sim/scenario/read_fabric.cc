#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "sim/scenario/names.h"
#include "sim/scenario/sections.h"
#include "tools/text/quantity.h"

namespace mprud::sim {
namespace {

constexpr auto kKeys = std::to_array<std::string_view>(
    {"kind", "leaves", "spines", "hosts_per_leaf", "host_rate", "link_rate", "link_delay", "buffer",
     "ecn", "pfc", "mtu", "routing", "scatter_entries"});
constexpr auto kUnsupportedKeys = std::to_array<std::string_view>({"k", "file"});
constexpr auto kKinds = std::to_array<std::string_view>({"leaf-spine"});
constexpr auto kUnsupportedKinds = std::to_array<std::string_view>({"fat-tree", "file"});

constexpr uint32_t kMaxSwitchesInTier = 256;
constexpr uint32_t kMaxHosts = 4096;
constexpr uint64_t kMaxBufferBytes = uint64_t{1} << 40;
constexpr uint32_t kMinMtu = 256;
constexpr uint32_t kMaxMtu = 4096;

void ReadShape(const Field& section, FabricSpec& fabric) {
  if (const auto field = section.Find("leaves")) {
    fabric.leaves = field->Count32(1, kMaxSwitchesInTier);
  }
  if (const auto field = section.Find("spines")) {
    fabric.spines = field->Count32(fabric.leaves == 1 ? 0 : 1, kMaxSwitchesInTier);
  }
  if (const auto field = section.Find("hosts_per_leaf")) {
    fabric.hosts_per_leaf = field->Count32(1, kMaxHosts);
  }
  if (const uint32_t hosts = fabric.leaves * fabric.hosts_per_leaf;
      hosts < 2 || hosts > kMaxHosts) {
    section.FailBetween("leaves", "hosts_per_leaf",
                        fmt::format("leaves times hosts_per_leaf is {}; make it from 2 to {} hosts",
                                    hosts, kMaxHosts));
    fabric.hosts_per_leaf = 1;
  }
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
  // The kind comes first, since it is why an unsupported key is there.
  if (const auto field = section.Find("kind")) field->Choice(kKinds, kUnsupportedKinds);
  section.AllowKeys(kKeys, kUnsupportedKeys);

  FabricSpec fabric;
  ReadShape(section, fabric);
  if (const auto field = section.Find("host_rate")) fabric.host_rate = field->Speed();
  if (const auto field = section.Find("link_rate")) fabric.link_rate = field->Speed();
  if (const auto field = section.Find("link_delay")) fabric.link_delay = field->Interval();
  if (const auto field = section.Find("mtu")) fabric.mtu = ReadMtu(*field);
  if (const auto field = section.Find("buffer")) {
    fabric.buffer_bytes = field->Size(fabric.mtu + kOverheadBytes, kMaxBufferBytes);
  }
  if (const auto field = section.Find("ecn")) ReadEcn(*field, fabric);
  if (const auto field = section.Find("pfc"); field && field->Flag()) {
    field->Fail("pause frames are not supported yet; write pfc: false");
  }
  if (const auto field = section.Find("routing")) {
    fabric.routing = static_cast<Routing>(field->Choice(kRoutingNames));
  }
  if (const auto field = section.Find("scatter_entries")) {
    fabric.scatter_entries = field->Count32(1, 2);
  }
  return fabric;
}

}  // namespace mprud::sim
