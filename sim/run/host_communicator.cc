#include "sim/run/host_communicator.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

// Takes every hop to be like the first rank's own links.
uint64_t RouteBytes(const Group& group) {
  constexpr double kPacketBytes = 4096;  // That each switch stores before it forwards.
  const std::vector<Reach> reach = ReachFrom(group.topology, group.hosts.front());
  uint32_t hops = 0;
  for (const uint32_t host : group.hosts) hops = std::max(hops, reach[host].hops);
  double bytes = 0;
  for (const Link& link : group.topology.links) {
    if (link.from != group.hosts.front() || link.is_inside) continue;
    bytes += hops * link.rate.BytesIn(link.delay) + (hops - 1.0) * kPacketBytes;
  }
  return static_cast<uint64_t>(std::min(bytes, static_cast<double>(group.job.slice_bytes) * 8));
}

Slicing SlicingOf(const Group& group, const Collective& collective) {
  const bool is_pipelined =
      collective.kind == CollectiveKind::kBroadcast || collective.algorithm == Algorithm::kTree;
  return {group.job.slice_bytes, is_pipelined ? RouteBytes(group) : 0};
}

}  // namespace

FlowSpec HostCommunicator::Route::Describe() const {
  const Group& group = owner_.group();
  return {.from = group.hosts[channel_.from],
          .to = group.hosts[channel_.to],
          .sizes = {std::ranges::max(sizes_)},
          .count = count(),
          .depth = kDepth,
          .start = group.job.start,
          .priority = group.job.priority};
}

std::pair<const Transfer&, uint64_t> HostCommunicator::Route::Find(uint64_t message) const {
  const uint64_t turn = message % sizes_.size();
  const Stretch& stretch =
      *std::prev(std::ranges::upper_bound(stretches_, turn, {}, &Stretch::first_message));
  return {(*stretch.transfers)[turn - stretch.first_message],
          message / sizes_.size() * owner_.group().collectives.size() + stretch.collective};
}

void HostCommunicator::Route::Fill(uint64_t message, uint64_t offset,
                                   std::span<std::byte> out) const {
  const bool is_known = message < ready_ && ready_ - message <= factors_.size();
  FillElements(is_known ? factors_[message % factors_.size()] : 0,
               Find(message).first.offset + offset, out);
}

bool HostCommunicator::Route::MayPost(uint64_t message) {
  if (message < ready_) return true;
  const auto [transfer, number] = Find(message);
  const Values* values = owner_.values();
  if (number != owner_.current() || values == nullptr ||
      owner_.group().clock.now() < owner_.began()) {
    return false;
  }
  const std::optional<uint32_t> factor = owner_.given_[channel_.from] >= transfer.sender_has
                                             ? values->Read(channel_.from, transfer)
                                             : std::nullopt;
  if (factor && owner_.given_[channel_.to] >= transfer.receiver_has) {
    factors_[ready_++ % factors_.size()] = *factor;
    return true;
  }
  // Only a delivery to that rank can change the answer.
  std::vector<Route*>& waiting = owner_.waiting_[factor ? channel_.to : channel_.from];
  if (std::ranges::count(waiting, this) == 0) waiting.push_back(this);
  return false;
}

void HostCommunicator::Route::OnDelivered(uint64_t message, std::span<const std::byte> /*bytes*/) {
  owner_.Deliver(channel_.to, Find(message).first, factors_[message % factors_.size()]);
}

void HostCommunicator::Route::OnBroken(Code cause) {
  const Group& group = owner_.group();
  group.on_failure(fmt::format(
      "lost its connection from {} to {}{}", group.topology.nodes[group.hosts[channel_.from]],
      group.topology.nodes[group.hosts[channel_.to]],
      cause == Code::kOk ? "" : fmt::format(" because {}", mprud::Describe(cause))));
}

HostCommunicator::HostCommunicator(Group members, std::span<const std::optional<uint32_t>> servers)
    : Communicator(std::move(members)), waiting_(ranks()) {
  const std::vector<Ring> rings = MakeRings(servers);
  std::map<Channel, Route*> by_channel;
  for (uint64_t number = 0; number < group().collectives.size(); ++number) {
    const auto [plan, is_new] = plans_.try_emplace(group().collectives[number]);
    if (is_new) plan->second = MakePlan(plan->first, rings, SlicingOf(group(), plan->first));
    for (const auto& [channel, transfers] : plan->second) {
      Route*& route = by_channel[channel];
      if (route == nullptr) route = &routes_.emplace_back(*this, channel);
      route->stretches_.push_back({route->sizes_.size(), number, &transfers});
      for (const Transfer& transfer : transfers) route->sizes_.push_back(transfer.bytes);
    }
  }
}

void HostCommunicator::Begin() {
  last_delivery_ = began();
  given_.assign(ranks(), 0);
  const Plan& plan = plans_.at(collective());
  for (Route& route : routes_) {
    const auto transfers = plan.find(route.channel_);
    if (transfers == plan.end()) continue;
    undelivered_ += transfers->second.size();
    route.flow_->Wake(began());
  }
}

void HostCommunicator::Deliver(uint32_t rank, const Transfer& transfer, uint32_t factor) {
  values()->Write(rank, transfer, factor);
  last_delivery_ = std::max(last_delivery_, group().clock.now());
  given_[rank] += transfer.bytes;
  for (Route* route : std::exchange(waiting_[rank], {})) route->flow_->Wake(group().clock.now());
  if (--undelivered_ > 0) return;
  for (uint32_t each = 0; each < ranks(); ++each) {
    const std::optional<uint64_t> wrong = values()->FindWrong(each);
    if (!wrong) continue;
    group().findings.Add(Rule::kContent,
                         fmt::format("{} {} left {} with a wrong result, from offset {} on",
                                     NameOf(collective().kind), current(),
                                     group().topology.nodes[group().hosts[each]], *wrong));
  }
  End(last_delivery_);
}

void HostCommunicator::Abandon() {
  for (Route& route : routes_) route.flow_->Abandon();
}

}  // namespace mprud::sim
