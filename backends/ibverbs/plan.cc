#include "backends/ibverbs/plan.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <string>
#include <tuple>
#include <utility>

#include "backends/ibverbs/cautions.h"
#include "backends/ibverbs/device.h"
#include "backends/ibverbs/findings.h"
#include "backends/ibverbs/inventory.h"

namespace mprud::ibverbs {
namespace {

using Interfaces = std::span<const os::Interface>;

// Every routable GID of a RoCE port, since the peer may be on any of their subnets. Otherwise one.
void AddUsable(std::vector<Choice> ranked, std::vector<Choice>& choices) {
  const size_t first = choices.size();
  for (Choice& choice : ranked) {
    const bool routable = choice.kind == GidKind::kIpv4 || choice.kind == GidKind::kIpv6;
    if (choices.size() > first && !routable) return;
    choices.push_back(std::move(choice));
  }
}

std::vector<Choice> ChooseBest(const Inventory& inventory, const os::DeviceOptions& options,
                               Interfaces interfaces) {
  std::vector<Choice> choices;
  for (const FoundPort& port : inventory.ports) {
    if (port.state.active()) AddUsable(RankGids(port, options.gid_index, interfaces), choices);
  }
  if (!options.gid_index && !std::ranges::all_of(choices, &Choice::is_last_resort)) {
    std::erase_if(choices, std::mem_fn(&Choice::is_last_resort));
  }
  std::ranges::stable_sort(choices, [](const Choice& a, const Choice& b) {
    return std::tie(b.port.state.rate, a.kind) < std::tie(a.port.state.rate, b.kind);
  });
  if (options.name.empty() && !choices.empty()) {
    const bool infiniband = choices.front().port.state.is_infiniband;
    std::erase_if(choices,
                  [&](const Choice& c) { return c.port.state.is_infiniband != infiniband; });
  }
  return choices;
}

// An address that was asked for is taken even if its port is down: it may come back.
std::vector<Choice> ChooseAsked(Inventory& inventory, const os::DeviceOptions& options,
                                Interfaces interfaces) {
  std::vector<Choice> all;
  std::string known;
  for (const FoundPort& port : inventory.ports) {
    std::ranges::move(RankGids(port, options.gid_index, interfaces), std::back_inserter(all));
    known += (known.empty() ? "" : "; ") + port.name() + " has " + ListGids(port.state);
  }
  std::ranges::stable_sort(
      all, {}, [](const Choice& c) { return std::pair(!c.port.state.active(), c.kind); });
  std::vector<Choice> choices;
  for (const verbs::Gid& gid : options.addresses) {
    const auto found = std::ranges::find(all, gid, [](const Choice& c) { return c.entry.gid; });
    if (found != all.end()) {
      choices.push_back(*found);
      continue;
    }
    const std::string where =
        options.gid_index ? " at GID index " + std::to_string(*options.gid_index) : "";
    inventory.Refuse(Code::kInvalidArgument, "address",
                     "none of the RDMA ports in use has the address " + os::FormatGid(gid) + where,
                     "choose another: " + known);
  }
  return choices;
}

// Each port and device has had its say, so the error repeats them.
void RefuseAll(Inventory& inventory, const os::DeviceOptions& options) {
  std::string causes;
  for (os::Finding& finding : inventory.findings) {
    if (finding.severity == os::Finding::Severity::kFine) continue;
    finding.severity = os::Finding::Severity::kProblem;
    causes += "\n  " + finding.subject + ": " + finding.fact + "; " + finding.advice;
  }
  const bool wrong_index =
      options.gid_index &&
      std::ranges::any_of(inventory.ports, [](const FoundPort& p) { return p.state.active(); });
  inventory.status = Error{wrong_index ? Code::kInvalidArgument : Code::kDeviceFailure,
                           "no RDMA port can be used:" + causes};
}

}  // namespace

Plan Plan::Make(const os::DeviceOptions& options, Interfaces interfaces, const System& system) {
  Inventory inventory = Inventory::Take(options, system);
  std::vector<Choice> choices;
  if (!inventory.ports.empty()) {
    choices = options.addresses.empty() ? ChooseBest(inventory, options, interfaces)
                                        : ChooseAsked(inventory, options, interfaces);
  }
  if (inventory.status.ok()) {
    for (const FoundPort& port : inventory.ports) {
      ExplainPort(port, choices, options, inventory.findings);
    }
    if (choices.empty()) RefuseAll(inventory, options);
  } else {
    choices.clear();
  }
  return {std::move(choices), std::move(inventory.findings), std::move(inventory.status)};
}

os::Survey Plan::survey() const {
  constexpr uint8_t kSubnetBits = 64;  // Of InfiniBand's prefix, and of fe80::/64.
  os::Survey survey{.findings = findings, .one_route = WarnOfOneRoute(choices)};
  for (const Choice& choice : choices) {
    os::Candidate candidate{
        .gid = choice.entry.gid,
        .mtu = choice.mtu,
        .port = choice.port.name(),
        .spreads = !choice.port.nic->driver.is_software && survey.one_route.empty()};
    if (choice.interface) {
      candidate.prefix_bits = choice.interface->prefix_bits;
    } else if (!verbs::Ipv4FromGid(candidate.gid)) {
      candidate.prefix_bits = kSubnetBits;
    }
    survey.candidates.push_back(std::move(candidate));
  }
  return survey;
}

Result<std::unique_ptr<os::Device>> Plan::Open(const os::DeviceOptions& options) const {
  if (!status.ok()) return status.error();
  auto device = std::make_unique<Device>(choices, options);
  if (const Status started = device->Start(); !started.ok()) return started.error();
  return {std::move(device)};
}

}  // namespace mprud::ibverbs
