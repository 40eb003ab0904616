#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/quantity.h"
#include "core/wire/format.h"
#include "sim/scenario/names.h"
#include "sim/scenario/node_advice.h"
#include "sim/scenario/sections.h"

namespace mprud::sim {
namespace {

constexpr auto kFaultKeys = std::to_array<std::string_view>(
    {"kind", "link", "node", "one_way", "at", "until", "period", "probability", "delay", "rate",
     "packets", "mtu", "duty", "reroute"});

constexpr size_t kMaxFaults = 4096;
constexpr size_t kMaxTargetLength = 64;

// Each fault is held against every link, and is then kept at all that it hits, with its packets.
constexpr size_t kMaxFaultsTimesLinks = size_t{1} << 25;
constexpr size_t kMaxHits = 2'000'000;

// Each half of a period is an event, even while nothing is sent.
constexpr Duration kMinPeriod = std::chrono::microseconds(1);

// The field for `key`, which must be there if the fault's kind takes it, and otherwise must not.
std::optional<Field> FindParameter(const Field& entry, FaultKind kind, std::string_view key,
                                   bool taken, std::string_view example) {
  std::optional<Field> field = entry.Find(key);
  if (taken && !field) {
    entry.Fail(fmt::format("a {} fault needs the key '{}'; add it, like {}: {}", NameOf(kind), key,
                           key, example));
  }
  if (!taken && field) {
    field->Fail(
        fmt::format("does not apply to a {} fault; remove it, or change the kind", NameOf(kind)));
  }
  return field;
}

void ReadParameters(const Field& entry, FaultSpec& fault) {
  const FaultKind kind = fault.kind;
  const FaultKeys keys = KeysOf(kind);
  if (const auto field = FindParameter(entry, kind, "period", keys.period, "1ms")) {
    fault.period = field->Interval(kMinPeriod);
  }
  // These two may be left out.
  if (const auto field =
          FindParameter(entry, kind, "duty", keys.period && entry.Find("duty"), "")) {
    fault.duty = field->Parse(ParseProbability);
    if (fault.duty == 1) {
      field->Fail("leaves the link always down; use kind: down, or a smaller share like 10%");
    }
  }
  const bool is_outage = kind == FaultKind::kDown || kind == FaultKind::kFlap;
  if (const auto field =
          FindParameter(entry, kind, "reroute", is_outage && entry.Find("reroute"), "")) {
    // Without a value it would take the fabric's. No run outlasts kMaxTime.
    fault.reroute = Fold(field->Text()) == "never" ? kMaxTime : field->Interval();
  }
  if (const auto field = FindParameter(entry, kind, "probability", keys.probability, "1%")) {
    fault.probability = field->Parse(ParseProbability);
  }
  if (const auto field = FindParameter(entry, kind, "delay", keys.delay, "20us")) {
    fault.delay = field->Interval();
  }
  if (const auto field = FindParameter(entry, kind, "rate", keys.rate, "10Gbps")) {
    fault.rate = field->Speed();
  }
  if (const auto field = FindParameter(entry, kind, "packets", keys.packets, "[1, 7]")) {
    for (const Field& packet : field->OneOrMore()) {
      fault.packets.push_back(packet.Count(1, UINT64_MAX));
    }
  }
  if (const auto field = FindParameter(entry, kind, "mtu", keys.mtu, "1024")) {
    fault.mtu = static_cast<uint32_t>(field->Size(wire::kMinMtu, wire::kMaxMtu));
  }
}

void ReadTimes(const Field& entry, FaultSpec& fault) {
  if (const auto field = entry.Find("at")) fault.at = field->Interval();
  if (const auto field = entry.Find("until")) fault.until = field->Interval();
  if (fault.until && *fault.until <= fault.at) {
    entry.FailBetween("at", "until",
                      fmt::format("until ({}) is not after at ({}); both count from time 0",
                                  FormatTime(*fault.until), FormatTime(fault.at)));
  }
}

std::string ReadPattern(const Field& field) {
  std::string pattern = Fold(field.Text());
  if (const size_t dash = pattern.find('-'); dash != std::string::npos) {
    pattern = fmt::format("{}-{}", Trim(pattern.substr(0, dash)), Trim(pattern.substr(dash + 1)));
  }
  if (pattern.size() <= kMaxTargetLength) return pattern;
  field.Fail(fmt::format("{} is too long; name one link or node, with * for many", Quote(pattern)));
  return {};
}

void CheckMatchesNode(const Field& field, std::string_view pattern, const Topology& topology) {
  const auto matches = [pattern](const std::string& node) { return NameMatches(pattern, node); };
  if (std::ranges::any_of(topology.nodes, matches)) return;
  field.Fail(fmt::format("{} matches no link, as no node is called {}; {}", Quote(field.Text()),
                         Quote(pattern), AdviseOnNode(pattern, topology.nodes)));
}

// Of the first node that `pattern` matches.
std::string DescribeLinks(std::string_view pattern, const Topology& topology) {
  const auto node = std::ranges::find_if(
      topology.nodes, [pattern](const std::string& name) { return NameMatches(pattern, name); });
  std::vector<std::string> neighbours;
  for (const Link& link : topology.links) {
    const std::string& name = topology.nodes[link.to];
    if (topology.nodes[link.from] == *node && !link.is_inside &&
        (neighbours.empty() || neighbours.back() != name)) {
      neighbours.push_back(name);
    }
  }
  if (neighbours.empty()) return *node + " has none";
  return fmt::format("a link of {} leads to {}", *node, ListNodes(neighbours));
}

// These four return how many links or hosts the fault hits.
size_t ReadLink(const Field& field, const Topology& topology, FaultSpec& fault) {
  fault.link = ReadPattern(field);
  if (fault.link == "*") fault.link = "*-*";
  if (std::ranges::count(fault.link, '-') != 1) {
    field.Fail(
        fmt::format("{} matches no link; join two node names with one '-', like "
                    "leaf0-spine1, or use the key 'node'",
                    Quote(field.Text())));
    return 0;
  }
  const size_t dash = fault.link.find('-');
  for (const std::string& end : {fault.link.substr(0, dash), fault.link.substr(dash + 1)}) {
    CheckMatchesNode(field, end, topology);
  }
  const size_t hits = LinksHit(topology, fault).size();
  if (!field.failed() && hits == 0) {
    field.Fail(fmt::format("{} matches no link; {}", Quote(field.Text()),
                           DescribeLinks(fault.link.substr(0, dash), topology)));
  }
  return hits;
}

size_t ReadLinkTarget(const Field& entry, const Topology& topology, FaultSpec& fault) {
  if (const auto field = entry.Find("one_way")) fault.one_way = field->Flag();
  const std::optional<Field> link = entry.Find("link");
  const std::optional<Field> node = entry.Find("node");
  if (link && node) {
    entry.FailBetween("link", "node", "has both 'link' and 'node'; keep one");
  } else if (link) {
    return ReadLink(*link, topology, fault);
  } else if (node) {
    fault.node = ReadPattern(*node);
    CheckMatchesNode(*node, fault.node, topology);
    const size_t hits = LinksHit(topology, fault).size();
    const auto is_inside = [&](const Link& own) {
      return own.is_inside && NameMatches(fault.node, topology.nodes[own.from]);
    };
    if (hits == 0 && std::ranges::any_of(topology.links, is_inside)) {
      node->Fail(
          "is inside a server, where no fault strikes; name a host or a switch of the fabric");
    }
    return hits;
  } else {
    entry.Fail("needs the key 'link' or 'node'; add one, like link: leaf0-spine1");
  }
  return 0;
}

size_t ReadHostTarget(const Field& entry, const Topology& topology, FaultSpec& fault) {
  if (const auto field = entry.Find("link")) {
    field->Fail(fmt::format("does not apply to a {} fault; name a host, like node: h1",
                            NameOf(fault.kind)));
  }
  FindParameter(entry, fault.kind, "one_way", false, "");
  const std::optional<Field> node = FindParameter(entry, fault.kind, "node", true, "h1");
  if (!node) return 0;
  fault.node = ReadPattern(*node);
  const size_t hits = HostsHit(topology, fault).size();
  if (hits == 0) {
    node->Fail(
        fmt::format("{} matches no host; {}", Quote(node->Text()),
                    AdviseOnNode(fault.node, std::span(topology.nodes).first(topology.hosts))));
  }
  return hits;
}

size_t ReadFault(const Field& entry, const Topology& topology, FaultSpec& fault) {
  entry.AllowKeys(kFaultKeys);
  if (const auto field = entry.Find("kind")) {
    fault.kind = static_cast<FaultKind>(field->Choice(kFaultKindNames));
  } else {
    entry.Fail("needs the key 'kind'; use " + ListChoices(kFaultKindNames));
  }
  const size_t hits = HitsHosts(fault.kind) ? ReadHostTarget(entry, topology, fault)
                                            : ReadLinkTarget(entry, topology, fault);
  ReadParameters(entry, fault);
  ReadTimes(entry, fault);
  return hits;
}

}  // namespace

std::vector<FaultSpec> ReadFaults(const Field& section, const Topology& topology) {
  std::vector<FaultSpec> faults;
  const size_t cables = topology.links.size() / 2;
  size_t hits = 0;
  for (const Field& entry : section.Items(std::min(kMaxFaults, kMaxFaultsTimesLinks / cables))) {
    if (section.failed()) break;
    FaultSpec& fault = faults.emplace_back();
    const size_t targets = ReadFault(entry, topology, fault);
    if (hits += targets * std::max<size_t>(1, fault.packets.size()); hits > kMaxHits) {
      entry.Fail(
          fmt::format("brings the links, hosts and packets that faults hit to {}, and the "
                      "most is {}; use fewer or narrower faults",
                      hits, kMaxHits));
    }
  }
  return faults;
}

}  // namespace mprud::sim
