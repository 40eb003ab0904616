#include "core/transport/queues/lane_pool.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/wire/format.h"

namespace mprud {
namespace {

constexpr Duration kKeyChangeInterval = std::chrono::microseconds(100);

// A lane that has only just drained is about to be topped up.
constexpr Duration kLeastIdle = std::chrono::microseconds(50);

}  // namespace

Status LanePool::Open(verbs::Device& device, const Shape& shape,
                      verbs::CompletionQueue& completions, BufferPool& buffers,
                      std::byte* scratch) {
  shape_ = shape;
  const bool can_scatter = device.info().max_receive_entries >= 2;
  leases_.reserve(shape.lanes);
  for (uint32_t index = 0; index < shape.lanes; ++index) {
    const uint32_t port = index % static_cast<uint32_t>(device.info().ports.size());
    const uint32_t q_key = DrawKey();
    auto queue_pair = device.CreateQueuePair({.port = port,
                                              .q_key = q_key,
                                              .receive_depth = shape.depth,
                                              .send_completions = &completions,
                                              .receive_completions = &completions});
    if (!queue_pair.ok()) return queue_pair.error();
    std::byte* grh = can_scatter ? scratch + ScratchBytes(index) : nullptr;
    leases_.push_back({.lane = Lane(buffers, {grh, verbs::kGrhBytes, buffers.key()}),
                       .id = ReceiveId::OfLane(index),
                       .port = port,
                       .q_key = q_key,
                       .queue_pair = *std::move(queue_pair)});
  }
  return {};
}

Lease* LanePool::Acquire(uint32_t port, LaneHolder& holder, bool is_urgent, Time now) {
  const bool any_clean = counters_.lanes_leased + stale_keys_ < leases_.size();
  const auto may_change_key = [&] { return is_urgent && slow_calls_.Ask(now); };
  if (!any_clean && !may_change_key()) return nullptr;
  Lease* lease = Cheapest(port, holder, now);
  if (lease == nullptr) return nullptr;
  if (lease->holder != nullptr || lease->needs_key) {
    if (!may_change_key()) return nullptr;
    if (lease->holder != nullptr) {
      counters_.rare.Note("lane_taken_from_holder");
      lease->holder->OnLaneTaken(lease->number);
      Release(*lease);
    }
    if (!ChangeKey(*lease, now)) return nullptr;
  }
  lease->holder = &holder;
  ++counters_.lanes_leased;
  return lease;
}

// A lane that is ready, else one that nobody holds, else the one that has been idle longest.
Lease* LanePool::Cheapest(uint32_t port, const LaneHolder& holder, Time now) {
  Lease* best = nullptr;
  const auto cost = [](const Lease& l) { return std::pair(l.holder != nullptr, l.last_used); };
  for (Lease& lease : leases_) {
    if (lease.port != port || lease.holder == &holder) continue;
    if (lease.holder == nullptr && !lease.needs_key) return &lease;
    if (lease.holder != nullptr &&
        (lease.lane.posted() > 0 || now < lease.last_used + kLeastIdle)) {
      continue;
    }
    if (best == nullptr || cost(lease) < cost(*best)) best = &lease;
  }
  return best;
}

void LanePool::Release(Lease& lease) { EndLease(lease, true); }

void LanePool::Flush(Lease& lease) {
  ++counters_.queue_pair_resets;
  lease.q_key = DrawKey();
  lease.id = lease.id.NextLife();
  EndLease(lease, !lease.queue_pair->Reset(lease.q_key).ok());
}

void LanePool::EndLease(Lease& lease, bool needs_key) {
  lease.holder = nullptr;
  --counters_.lanes_leased;
  lease.needs_key = needs_key;
  if (needs_key) ++stale_keys_;
}

void LanePool::OnDeadline(Time now) {
  Lease* oldest = nullptr;
  for (Lease& lease : leases_) {
    if (lease.needs_key && (oldest == nullptr || lease.last_used < oldest->last_used)) {
      oldest = &lease;
    }
  }
  if (oldest != nullptr) ChangeKey(*oldest, now);
}

bool LanePool::ChangeKey(Lease& lease, Time now) {
  ++counters_.lane_key_changes;
  slow_calls_.OnCall(now);
  next_key_change_ = now + std::max(kKeyChangeInterval, 2 * slow_calls_.length());
  lease.last_used = now;
  lease.q_key = DrawKey();
  if (!lease.queue_pair->SetQKey(lease.q_key).ok() && !lease.queue_pair->Reset(lease.q_key).ok()) {
    counters_.rare.Note("lane_key_refused");
    return false;
  }
  lease.needs_key = false;
  --stale_keys_;
  return true;
}

uint32_t LanePool::DrawKey() {
  const uint32_t key = random_.Secret32() >> 1;
  return wire::IsLaneKey(key) ? key : key + 1;
}

}  // namespace mprud
