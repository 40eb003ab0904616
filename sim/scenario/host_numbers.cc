#include "sim/scenario/host_numbers.h"

#include <fmt/core.h>

#include <span>

#include "core/text/quantity.h"
#include "core/text/text.h"
#include "sim/scenario/node_advice.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

HostNumbers::HostNumbers(const Topology& topology) : topology_(topology) {
  for (uint32_t node = 0; node < topology.nodes.size(); ++node) nodes_[topology.nodes[node]] = node;
}

uint32_t HostNumbers::ReadName(const Field& field) const {
  const std::string name = Fold(field.Text());
  const auto node = nodes_.find(name);
  if (node != nodes_.end() && node->second < topology_.hosts) return node->second;
  field.Fail(fmt::format("unknown host {}; {}", Quote(field.Text()),
                         AdviseOnNode(name, std::span(topology_.nodes).first(topology_.hosts))));
  return 0;
}

std::vector<uint32_t> HostNumbers::ReadNames(const Field& field) const {
  std::vector<uint32_t> hosts;
  std::vector<bool> is_named(topology_.hosts);
  const auto add = [&](uint32_t host) {
    if (!is_named[host]) hosts.push_back(host);
    is_named[host] = true;
  };
  for (const Field& item : field.OneOrMore()) {
    if (field.failed()) break;
    const std::string pattern = Fold(item.Text());
    bool has_match = false;
    const bool has_star = pattern.find('*') != std::string::npos;
    if (has_star) comparisons_ += topology_.hosts;
    if (has_star && comparisons_ > kMaxComparisons) {
      item.Fail("is one pattern too many for a fabric of this size; use fewer, or name the hosts");
    } else if (has_star) {
      for (uint32_t host = 0; host < topology_.hosts; ++host) {
        if (!NameMatches(pattern, topology_.nodes[host])) continue;
        has_match = true;
        add(host);
      }
    }
    if (!has_match) add(ReadName(item));
  }
  if (hosts.size() < 2) field.Fail("names only one host; name at least two");
  return hosts;
}

void HostNumbers::ReadEnds(DataFile& file, std::string_view from, std::string_view to,
                           FlowSpec& flow) const {
  flow.from = ReadId(file.Value(from, "source"));
  flow.to = ReadId(file.Value(to, "destination"));
  if (flow.from != flow.to) return;
  file.Fail(fmt::format("the flow goes from node {} to itself; name two different hosts", from));
}

uint32_t HostNumbers::ReadId(const Field& field) const {
  const uint64_t id = field.Parse(ParseCount);
  if (const auto host = nodes_.find(fmt::format("h{}", id)); host != nodes_.end()) {
    return host->second;
  }
  field.Fail(
      fmt::format("node {} is {}; the hosts are {}", id,
                  nodes_.contains(fmt::format("s{}", id)) ? "a switch" : "not in the topology",
                  ListNodes(std::span(topology_.nodes).first(topology_.hosts))));
  return 0;
}

}  // namespace mprud::sim
