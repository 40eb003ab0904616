#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "sim/scenario/node_advice.h"
#include "sim/scenario/sections.h"
#include "tools/text/quantity.h"

namespace mprud::sim {
namespace {

constexpr auto kKeys =
    std::to_array<std::string_view>({"from", "to", "size", "count", "depth", "start",
                                     "receive_delay", "op", "overlap", "priority"});
constexpr auto kUnsupportedKeys =
    std::to_array<std::string_view>({"pattern", "file", "sizes_from", "load", "duration"});
constexpr auto kOperations = std::to_array<std::string_view>({"send"});
constexpr auto kUnsupportedOperations =
    std::to_array<std::string_view>({"write", "write-imm", "read"});

constexpr size_t kMaxFlows = 16'384;
constexpr uint64_t kDefaultMessageBytes = 1 << 20;
constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 40;
constexpr uint64_t kMaxMessages = 1'000'000'000;
constexpr uint32_t kMaxDepth = 65'536;
constexpr uint32_t kMaxPriority = 7;

// Keeps the sum over all flows within 64 bits.
constexpr uint64_t kMaxFlowBytes = UINT64_MAX / kMaxFlows;

uint32_t ReadHost(const Field& field, const Topology& topology) {
  const auto hosts = std::span(topology.nodes).first(topology.hosts);
  const std::string name = Fold(field.Text());
  const auto host = std::ranges::find(hosts, name);
  if (host != hosts.end()) return static_cast<uint32_t>(host - hosts.begin());
  field.Fail(fmt::format("unknown host {}; {}", Quote(field.Text()), AdviseOnNode(name, hosts)));
  return 0;
}

// These keys are taken only with their default values.
void RefuseUnsupportedValues(const Field& entry) {
  if (const auto field = entry.Find("op")) field->Choice(kOperations, kUnsupportedOperations);
  if (const auto field = entry.Find("overlap"); field && field->Flag()) {
    field->Fail("overlapping one-sided operations are not supported yet; write overlap: false");
  }
  if (const auto field = entry.Find("priority"); field && field->Count(0, kMaxPriority) != 0) {
    field->Fail(fmt::format("{} is not supported yet; use 0", Quote(field->Text())));
  }
}

FlowSpec ReadFlow(const Field& entry, const Topology& topology) {
  if (entry.node().absent()) entry.Fail("is empty; write it like {from: h0, to: h1, size: 1MiB}");
  entry.AllowKeys(kKeys, kUnsupportedKeys);
  RefuseUnsupportedValues(entry);

  FlowSpec flow{.from = 0, .to = 1};
  if (const auto field = entry.Find("from")) flow.from = ReadHost(*field, topology);
  if (const auto field = entry.Find("to")) flow.to = ReadHost(*field, topology);
  if (flow.from == flow.to) {
    entry.FailBetween("from", "to",
                      fmt::format("from and to are both h{}; name two different hosts", flow.to));
  }
  if (const auto field = entry.Find("size")) {
    for (const Field& size : field->OneOrMore()) {
      flow.sizes.push_back(size.Size(0, kMaxMessageBytes));
    }
  }
  if (flow.sizes.empty()) flow.sizes.push_back(kDefaultMessageBytes);
  if (const auto field = entry.Find("count")) flow.count = field->Count(1, kMaxMessages);
  if (const uint64_t largest = std::ranges::max(flow.sizes); largest > kMaxFlowBytes / flow.count) {
    entry.FailBetween("size", "count",
                      fmt::format("{} messages of {} are more than 1024TiB; lower count or size",
                                  flow.count, FormatSize(largest)));
  }
  if (const auto field = entry.Find("depth")) flow.depth = field->Count32(1, kMaxDepth);
  if (const auto field = entry.Find("start")) flow.start = field->Interval();
  if (const auto field = entry.Find("receive_delay")) flow.receive_delay = field->Interval();
  return flow;
}

}  // namespace

std::vector<FlowSpec> ReadWorkload(const Field& section, const Topology& topology) {
  std::vector<FlowSpec> workload;
  for (const Field& entry : section.Items(kMaxFlows)) {
    if (section.failed()) break;
    workload.push_back(ReadFlow(entry, topology));
  }
  if (workload.empty()) section.Fail("is empty; add a flow like - {from: h0, to: h1, size: 1MiB}");
  return workload;
}

}  // namespace mprud::sim
