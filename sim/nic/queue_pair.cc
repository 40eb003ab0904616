#include "sim/nic/queue_pair.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/verbs/address.h"

namespace mprud::sim {
namespace {

using verbs::CompletionStatus;

constexpr uint32_t kFirstNumber = 2;  // 0 and 1 are for management.
constexpr uint32_t kPrivilegedBit = 1U << 31;
constexpr uint32_t kSequenceMask = (1U << 24) - 1;

uint32_t LowestFreeNumber(std::vector<SimQueuePair*>& queue_pairs) {
  uint32_t number = kFirstNumber;
  while (number < queue_pairs.size() && queue_pairs[number] != nullptr) ++number;
  if (number >= queue_pairs.size()) queue_pairs.resize(number + 1);
  return number;
}

// The fields that have no meaning hold nonsense, so that relying on them shows.
verbs::Completion BareCompletion(uint64_t id, CompletionStatus status) {
  constexpr uint32_t kNonsense = 0xdeadbeef;
  return {.id = id,
          .length = kNonsense,
          .immediate = kNonsense,
          .source_queue_pair = kNonsense,
          .source_lid = 0,
          .has_immediate = false,
          .status = status};
}

}  // namespace

Status CheckQKey(NicState& nic, uint32_t q_key) {
  if ((q_key & kPrivilegedBit) == 0) return {};
  std::string message =
      "Q_Key " + std::to_string(q_key) + " has its top bit set, which needs privilege; clear it";
  nic.Report(Violation::Kind::kPrivilegedQKey, message);
  return Error{Code::kInvalidArgument, std::move(message)};
}

SimQueuePair::SimQueuePair(NicState& nic, const verbs::QueuePairConfig& config,
                           std::shared_ptr<CompletionRing> send_completions,
                           std::shared_ptr<CompletionRing> receive_completions)
    : nic_(&nic),
      number_(LowestFreeNumber(nic.queue_pairs)),
      port_(config.port),
      q_key_(config.q_key),
      send_depth_(config.send_depth),
      receive_depth_(config.receive_depth),
      send_completions_(std::move(send_completions)),
      receive_completions_(std::move(receive_completions)) {
  nic.queue_pairs[number_] = this;
  CountCreation(nic.counters.queue_pairs);
}

SimQueuePair::~SimQueuePair() {
  Drain();
  nic_->queue_pairs[number_] = nullptr;
  --nic_->counters.queue_pairs.live;
}

size_t SimQueuePair::PostSends(std::span<const verbs::SendRequest> requests) {
  nic_->SpendHalves(requests.size());
  const bool was_idle = sends_.empty();
  size_t posted = 0;
  while (posted < requests.size() && PostSend(requests[posted])) ++posted;
  if (was_idle && !sends_.empty()) {
    priority_ = sends_[0].route->priority;
    nic_->ports[port_].top_priority = std::max(nic_->ports[port_].top_priority, priority_);
    senders().Push(this);
  }
  unposted_sends_ += posted;
  nic_->poster.Add(*this, SimPoster::Kind::kSends, posted);
  if (in_error_) Drain();
  return posted;
}

size_t SimQueuePair::PostReceives(std::span<const verbs::ReceiveRequest> requests) {
  size_t posted = 0;
  while (posted < requests.size() && PostReceive(requests[posted])) ++posted;
  unposted_receives_ += posted;
  nic_->poster.Add(*this, SimPoster::Kind::kReceives, posted);
  if (in_error_) Drain();
  return posted;
}

void SimQueuePair::OnPosted(SimPoster::Kind kind, size_t requests, Time due) {
  const auto release = [&](auto& queue, size_t& unposted) {
    for (; requests > 0; --requests) queue[queue.size() - unposted--].due = due;
  };
  if (kind == SimPoster::Kind::kReceives) return release(receives_, unposted_receives_);
  const bool was_idle = unposted_sends_ == sends_.size();
  release(sends_, unposted_sends_);
  if (was_idle && !in_error_ && nic_->on_send_posted) nic_->on_send_posted(port_);
}

bool SimQueuePair::PostSend(const verbs::SendRequest& request) {
  if (sends_.size() + unretired_sends_ >= send_depth_) return false;
  if (nic_->Strikes(NicFault::Kind::kRefuse)) return false;
  if (request.entry_count > nic_->info.max_send_entries) {
    return Refuse("a send with " + std::to_string(request.entry_count) + " entries; use at most " +
                  std::to_string(nic_->info.max_send_entries));
  }
  const auto entries = std::span(request.entries).first(request.entry_count);
  for (const verbs::SendEntry& entry : entries) {
    if (entry.length == 0) return Refuse("a send with an empty entry; leave that entry out");
  }
  const auto route = nic_->routes.find(request.handle);
  if (route == nic_->routes.end() || route->second->port != port_) {
    return Refuse("a send with an address handle that is gone or foreign; make one for port " +
                  std::to_string(port_));
  }
  if (!CheckQKey(*nic_, request.remote_q_key).ok()) return false;

  PostedSend send{.id = request.id,
                  .route = route->second,
                  .remote_queue_pair = request.remote_queue_pair,
                  .remote_q_key = request.remote_q_key,
                  .immediate = request.immediate,
                  .signalled = request.signalled};
  for (const verbs::SendEntry& entry : entries) {
    nic_->copier.CheckPosted({entry.address, entry.length});
    send.entries.Add(*nic_, {entry.address, entry.length}, entry.key);
  }
  sends_.Push(std::move(send));
  return true;
}

bool SimQueuePair::PostReceive(const verbs::ReceiveRequest& request) {
  if (receives_.size() >= receive_depth_) return false;
  if (nic_->Strikes(NicFault::Kind::kRefuse)) return false;
  if (request.entry_count > nic_->info.max_receive_entries) {
    return Refuse("a receive with " + std::to_string(request.entry_count) +
                  " entries; use at most " + std::to_string(nic_->info.max_receive_entries));
  }
  PostedReceive receive{.id = request.id};
  for (const verbs::ReceiveEntry& entry : std::span(request.entries).first(request.entry_count)) {
    nic_->copier.CheckPosted({entry.address, entry.length});
    receive.entries.Add(*nic_, {entry.address, entry.length}, entry.key);
    nic_->memory.OnPosted({entry.address, entry.length});
  }
  receives_.Push(std::move(receive));
  return true;
}

bool SimQueuePair::Refuse(const std::string& problem) {
  nic_->Report(Violation::Kind::kBadRequest,
               "queue pair " + std::to_string(number_) + " was given " + problem);
  return false;
}

Status SimQueuePair::SetQKey(uint32_t q_key) {
  nic_->SlowCall(nic_->costs.set_q_key);
  if (Status status = CheckQKey(*nic_, q_key); !status.ok()) return status;
  if (in_error_) {
    return Error{Code::kDeviceFailure, "queue pair " + std::to_string(number_) +
                                           " is in error and cannot change its Q_Key; reset it"};
  }
  if (Status status = nic_->MayRefuse("a new Q_Key"); !status.ok()) return status;
  q_key_ = q_key;
  return {};
}

Status SimQueuePair::Reset(uint32_t q_key) {
  nic_->SlowCall(nic_->costs.reset);
  Drain();
  if (Status status = CheckQKey(*nic_, q_key); !status.ok()) return status;
  if (Status status = nic_->MayRefuse("a reset"); !status.ok()) {
    in_error_ = true;
    return status;
  }
  q_key_ = q_key;
  sequence_ = 0;
  in_error_ = false;
  return {};
}

CompletionStatus SimQueuePair::Judge(const PostedSend& send) const {
  const verbs::PortInfo& port = nic_->info.ports[port_];
  if (!send.entries.accessible()) return CompletionStatus::kProtection;
  const bool fails = !port.active && nic_->ports[port_].outage == Outage::kFails;
  return fails || nic_->Strikes(NicFault::Kind::kBreak) ? CompletionStatus::kFailed
                                                        : CompletionStatus::kOk;
}

bool SimQueuePair::Transmit(Datagram& out) {
  PostedSend send = sends_.Pop();
  if (!sends_.empty()) senders().Push(this);

  const CompletionStatus status = Judge(send);
  if (status != CompletionStatus::kOk) {
    send.entries.Release(*nic_);
    send_completions_->Add(BareCompletion(send.id, status));
    FallIntoError();
    return false;
  }

  out.source = send.route->source.gid;
  out.destination = send.route->destination.gid;
  out.flow_label = send.route->flow_label;
  out.traffic_class = verbs::TrafficClassOf(send.route->priority, kEcnCapable);
  out.corrupt = false;
  out.held = false;
  out.rc.reset();
  out.source_queue_pair = number_;
  out.destination_queue_pair = send.remote_queue_pair;
  out.q_key = send.remote_q_key;
  out.sequence = sequence_++ & kSequenceMask;
  out.immediate = send.immediate;
  Gather(*nic_, send.entries, out);
  send.entries.Release(*nic_);

  ++unretired_sends_;
  if (send.signalled) {
    unretired_sends_ = 0;
    send_completions_->Add(BareCompletion(send.id, CompletionStatus::kOk));
  }
  // The specification has such a send succeed, and go nowhere.
  const uint32_t mtu = nic_->info.ports[port_].mtu;
  return out.size() <= mtu || Refuse("a send of " + std::to_string(out.size()) +
                                     " bytes; keep to the MTU of " + std::to_string(mtu));
}

Arrival SimQueuePair::Receive(const Datagram& datagram) {
  if (in_error_) return Arrival::kQueuePairInError;
  if (datagram.q_key != q_key_) return Arrival::kWrongQKey;
  if (receives_.empty() || receives_[0].due > nic_->clock->now()) return Arrival::kNoReceive;

  PostedReceive receive = receives_.Pop();
  const auto length = static_cast<uint32_t>(verbs::kGrhBytes + datagram.size());
  const bool fits = length <= receive.entries.total_bytes();
  const bool accessible = receive.entries.accessible();
  // A device learns that a receive is too short by reaching its end.
  if (accessible) Scatter(*nic_, datagram, receive.entries);
  receive.entries.Release(*nic_);
  if (!fits || !accessible || nic_->Strikes(NicFault::Kind::kBreak)) {
    // Soft-RoCE does not say why.
    receive_completions_->Add(BareCompletion(receive.id, CompletionStatus::kFailed));
    FallIntoError();
    return Arrival::kReceiveFailed;
  }

  receive_completions_->Add({.id = receive.id,
                             .length = length,
                             .immediate = datagram.immediate,
                             .source_queue_pair = datagram.source_queue_pair,
                             .source_lid = 0,
                             .has_immediate = true,
                             .status = CompletionStatus::kOk});
  return Arrival::kDelivered;
}

void SimQueuePair::FallIntoError() {
  in_error_ = true;
  ++nic_->counters.queue_pair_errors;
  Drain();
}

void SimQueuePair::Drain() {
  nic_->poster.Forget(*this);
  unposted_sends_ = unposted_receives_ = 0;
  if (!sends_.empty()) {
    for (size_t left = senders().size(); left > 0; --left) {
      if (SimQueuePair* sender = senders().Pop(); sender != this) senders().Push(sender);
    }
  }
  const auto drain = [this](auto& queue, CompletionRing& completions) {
    while (!queue.empty()) {
      auto request = queue.Pop();
      request.entries.Release(*nic_);
      if (in_error_) completions.Add(BareCompletion(request.id, CompletionStatus::kFlushed));
    }
  };
  drain(sends_, *send_completions_);
  drain(receives_, *receive_completions_);
  unretired_sends_ = 0;
}

}  // namespace mprud::sim
