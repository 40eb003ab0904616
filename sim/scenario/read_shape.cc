// The keys of `fabric` that say which nodes and links there are.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include "sim/scenario/bounds.h"
#include "sim/scenario/formats.h"
#include "sim/scenario/names.h"
#include "sim/scenario/sections.h"

namespace mprud::sim {
namespace {

constexpr uint32_t kMaxK = 40;
static_assert(kMaxK * kMaxK * kMaxK / 4 <= kMaxScenarioHosts);
constexpr uint32_t kMaxDimensions = 12;

// Each of these implies a kind.
constexpr auto kTellingKeys = std::to_array<std::pair<std::string_view, FabricKind>>({
    {"groups", FabricKind::kDragonflyPlus},
    {"servers", FabricKind::kRails},
    {"rails", FabricKind::kRails},
    {"k", FabricKind::kFatTree},
    {"file", FabricKind::kFile},
});

FabricKind ReadKind(const Field& section) {
  FabricKind kind = FabricKind::kLeafSpine;
  for (const auto& [key, implied] : kTellingKeys) {
    if (section.Find(key)) kind = implied;
  }
  if (const auto field = section.Find("kind")) {
    kind = static_cast<FabricKind>(field->Choice(kFabricKindNames));
  } else if (const auto dimensions = section.Find("dimensions")) {
    dimensions->Fail("needs the key 'kind'; use torus, hypercube or hyperx");
  }
  // Not an error, so that one override can change the kind.
  for (const char* key : {"leaves", "spines", "hosts_per_leaf", "k", "file", "servers", "rails",
                          "groups", "dimensions"}) {
    if (const auto field = section.Find(key); field && !Shapes(key, kind)) {
      field->Warn(fmt::format("is not used, as the kind is {}", NameOf(kind)));
    }
  }
  return kind;
}

void ReadFatTree(const Field& section, FabricSpec& fabric) {
  const std::optional<Field> field = section.Find("k");
  if (!field) {
    section.Fail("a fat-tree needs the key 'k'; add it, like k: 8 for 128 hosts");
    return;
  }
  fabric.k = field->Count32(2, kMaxK);
  if (fabric.k % 2 != 0) {
    field->Fail(fmt::format("{} is odd, but a switch has as many ports up as down; write {} or {}",
                            fabric.k, fabric.k - 1, fabric.k + 1));
  }
}

void ReadFile(const Field& section, FabricSpec& fabric) {
  const std::optional<Field> field = section.Find("file");
  if (!field) {
    section.Fail("this kind needs the key 'file'; name an htsim .topo or an HPCC topology");
    return;
  }
  DataFile file(*field);
  file.SkipHeadings();
  const bool is_graph = file.IsNumber(0) || file.Keyword(0).empty();
  FabricFile content = is_graph ? FabricFile(ReadGraph(file)) : ReadTiers(file);
  if (!file.failed()) fabric.file = std::move(content);
}

void ReadDimensions(const Field& section, FabricSpec& fabric) {
  const bool is_cube = fabric.kind == FabricKind::kHypercube;
  const std::optional<Field> field = section.Find("dimensions");
  if (!field) {
    section.Fail(fmt::format("a {} needs the key 'dimensions'; add it, like dimensions: {}",
                             NameOf(fabric.kind), is_cube ? "4" : "[4, 4]"));
  } else if (is_cube) {
    fabric.dimensions.assign(field->Count32(1, kMaxDimensions), 2);
  } else {
    for (const Field& length : field->OneOrMore()) {
      fabric.dimensions.push_back(length.Count32(1, kMaxSwitches));
    }
    if (fabric.dimensions.size() > kMaxDimensions) {
      field->Fail(fmt::format("has {} entries; write at most {}", fabric.dimensions.size(),
                              kMaxDimensions));
    }
  }
}

// Of one plane. They may be far more than could be built.
struct Parts {
  double hosts = 0;
  double switches = 0;
  double cables = 0;  // Between switches, or inside servers.
};

Parts CountParts(const FabricSpec& fabric) {
  const double spines = fabric.spines;
  if (const auto* tree = std::get_if<Tree>(&fabric.file)) {
    const Topology plane = BuildTopology({.kind = FabricKind::kFile, .file = *tree});
    const double hosts = plane.hosts;
    return {hosts, static_cast<double>(plane.nodes.size()) - hosts,
            static_cast<double>(plane.links.size()) / 2 - hosts};
  }
  if (fabric.kind == FabricKind::kFatTree) {
    const double k = fabric.k;
    return {k * k * k / 4, 5 * k * k / 4, k * k * k / 2};
  }
  if (fabric.kind == FabricKind::kRails) {
    const double hosts = fabric.servers * fabric.rails;
    return {hosts, fabric.servers + fabric.rails + spines, hosts + fabric.rails * spines};
  }
  if (fabric.dimensions.empty()) {
    const double groups = fabric.kind == FabricKind::kDragonflyPlus ? fabric.groups : 1;
    const double leaves = groups * fabric.leaves;
    return {leaves * fabric.hosts_per_leaf, leaves + groups * spines,
            spines * (leaves + groups * (groups - 1) / 2)};
  }
  double leaves = 1;
  double neighbours = 0;
  for (const uint32_t length : fabric.dimensions) {
    leaves *= length;
    neighbours += fabric.kind == FabricKind::kTorus ? std::min(length - 1, 2U) : length - 1;
  }
  return {leaves * fabric.hosts_per_leaf, leaves, leaves * neighbours / 2};
}

void CheckParts(const Field& section, const FabricSpec& fabric) {
  const Parts parts = CountParts(fabric);
  if (parts.hosts < 2 || parts.hosts > kMaxScenarioHosts) {
    const bool is_rails = fabric.kind == FabricKind::kRails;
    const char* first = fabric.dimensions.empty() ? "leaves" : "dimensions";
    if (is_rails) first = "servers";
    const char* second = is_rails ? "rails" : "hosts_per_leaf";
    section.FailBetween(
        first, second,
        fmt::format("{}{} times {} is {:.0f}; make it from 2 to {} hosts",
                    fabric.kind == FabricKind::kDragonflyPlus ? "groups times " : "", first, second,
                    parts.hosts, kMaxScenarioHosts));
  }
  const double switches = parts.switches * fabric.planes;
  const double cables = (parts.hosts + parts.cables) * fabric.planes;
  if (switches <= kMaxSwitches && cables <= kMaxCables) return;
  section.Fail(fmt::format("has {:.0f} switches and {:.0f} links; keep to {} and {}", switches,
                           cables, kMaxSwitches, kMaxCables));
}

}  // namespace

FabricSpec ReadShape(const Field& section) {
  FabricSpec fabric{.kind = ReadKind(section)};
  for (const ShapeKey& key : kShapeCounts) {
    const std::optional<Field> field = section.Find(key.name);
    if (!field || !Shapes(key.name, fabric.kind)) continue;
    // Only a single leaf can do without spines.
    const bool is_single = fabric.kind != FabricKind::kDragonflyPlus &&
                           (fabric.kind == FabricKind::kRails ? fabric.rails : fabric.leaves) == 1;
    fabric.*key.count = field->Count32(is_single ? key.least : 1, key.most);
  }
  if (Shapes("k", fabric.kind)) ReadFatTree(section, fabric);
  if (Shapes("file", fabric.kind)) ReadFile(section, fabric);
  if (Shapes("dimensions", fabric.kind)) ReadDimensions(section, fabric);
  const bool is_graph = std::holds_alternative<Topology>(fabric.file);
  if (const auto field = section.Find("planes")) {
    fabric.planes = field->Count32(1, kMaxNics);
    if (is_graph && fabric.planes > 1) {
      field->Fail("does not apply to a graph; give the hosts several links in the file");
    }
  }
  if (!section.failed() && !is_graph) CheckParts(section, fabric);
  return section.failed() ? FabricSpec() : fabric;
}

}  // namespace mprud::sim
