#include "sim/run/switch_communicator.h"

#include <fmt/format.h>

#include <utility>

#include "sim/scenario/topology.h"

namespace mprud::sim {

SwitchCommunicator::SwitchCommunicator(Group members, Fabric& fabric,
                                       std::function<void()> on_change)
    : Communicator(std::move(members)),
      reducer_(fabric.AddReduction(group().topology, group().job, *this)),
      on_change_(std::move(on_change)) {
  for (const uint32_t host : group().hosts) {
    ranks_.push_back({.figures = {.from = host, .to = host, .count = group().job.count}});
  }
}

void SwitchCommunicator::Begin() {
  if (!first_post_) first_post_ = began();
  unfinished_ = ranks();
  for (Rank& rank : ranks_) {
    rank.missing = BytesOf(collective(), ranks());
    ++rank.figures.messages_posted;
  }
  reducer_.Begin(began(), BytesOf(collective(), ranks()));
}

void SwitchCommunicator::Fill(uint32_t rank, uint64_t offset, std::span<std::byte> out) {
  FillElements(values()->InputOf(rank), offset, out);
}

void SwitchCommunicator::OnResult(uint32_t rank, uint64_t offset, uint32_t size,
                                  std::span<const std::byte> bytes) {
  Rank& own = ranks_[rank];
  right_.resize(bytes.size());
  FillElements(values()->total(), offset, right_);
  if (!bytes.empty() && std::memcmp(bytes.data(), right_.data(), bytes.size()) != 0) {
    for (size_t i = 0; i < bytes.size(); ++i) {
      own.figures.bytes_wrong += bytes[i] != right_[i] ? 1 : 0;
    }
    group().findings.Add(
        Rule::kContent,
        fmt::format("all-reduce {} left {} with a wrong result, from offset {} on", current(),
                    group().topology.nodes[group().hosts[rank]], offset));
  }
  own.missing -= size;
  if (own.missing == 0) {
    own.last_delivery = group().clock.now();
    own.figures.latencies.Add(own.last_delivery - began());
    ++own.figures.messages_delivered;
    own.figures.bytes_in_place = own.figures.bytes_delivered += BytesOf(collective(), ranks());
    if (--unfinished_ == 0) End(own.last_delivery);
  }
  on_change_();
}

void SwitchCommunicator::OnLost(uint32_t link, std::string_view how) {
  group().on_failure(
      fmt::format("failed in the switches: a packet {} {}, and they never send one again; they "
                  "need `pfc: true` "
                  "and no fault on their links",
                  how, LinkName(group().topology, link)));
  on_change_();
}

void SwitchCommunicator::Abandon() {
  reducer_.Stop();
  for (Rank& rank : ranks_) {
    rank.figures.messages_posted = rank.figures.count;
    rank.figures.messages_failed = rank.figures.count - rank.figures.messages_delivered;
  }
}

void SwitchCommunicator::Observe(Time origin, std::vector<FlowOutcome>& flows) const {
  for (const Rank& rank : ranks_) {
    FlowOutcome& flow = flows.emplace_back(rank.figures);
    if (first_post_) flow.first_post = *first_post_ - origin;
    if (flow.messages_delivered > 0) flow.last_delivery = rank.last_delivery - origin;
    flow.finished = flow.messages_delivered + flow.messages_failed == flow.count;
  }
}

}  // namespace mprud::sim
