// The endpoint's lanes, and who holds each.
//
// A lane is a receiving queue pair whose slots point into one connection's buffers. A lane for
// every peer would cost what RC costs, so they are leased. The NIC writes before anyone can check,
// and a late datagram of the last holder would land in the next one's buffer. So a lane gets a new
// Q_Key before it changes hands.
//
// That call is slow. A lane therefore stays with its last holder until another needs it, those of
// closed connections get their keys while the endpoint is quiet, and calls that cannot wait are
// spaced out. A connection that finds no lane has its chunks copied.

#ifndef MPRUD_CORE_TRANSPORT_QUEUES_LANE_POOL_H_
#define MPRUD_CORE_TRANSPORT_QUEUES_LANE_POOL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/base/counters.h"
#include "core/base/random.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/placement/lane.h"
#include "core/transport/queues/receive_id.h"
#include "core/transport/queues/slow_calls.h"
#include "core/verbs/device.h"
#include "core/wire/format.h"

namespace mprud {

class LaneHolder {
 public:
  // The lane, which had no slot posted, now belongs to somebody else.
  virtual void OnLaneTaken(uint32_t lane) = 0;

 protected:
  ~LaneHolder() = default;
};

struct Lease {
  Lane lane;
  ReceiveId id;
  LaneHolder* holder = nullptr;
  uint32_t connection = 0;  // The holder's index,
  uint32_t number = 0;      // and its own number for this lane.
  wire::Stream stream = wire::kRequests;
  Time last_used;
  uint32_t port = 0;
  uint32_t q_key = 0;
  bool needs_key = false;  // A peer that no longer holds it knows the key.
  std::unique_ptr<verbs::QueuePair> queue_pair;
};

class LanePool {
 public:
  struct Shape {
    uint32_t lanes;
    uint32_t depth;
    uint32_t slots;
  };

  LanePool(Random& random, EndpointCounters& counters, SlowCalls& slow_calls)
      : random_(random), counters_(counters), slow_calls_(slow_calls) {}

  // Each lane has a cache line for its GRHs, in the region of the buffers.
  static size_t ScratchBytes(uint32_t lanes) { return size_t{lanes} * 64; }
  Status Open(verbs::Device& device, const Shape& shape, verbs::CompletionQueue& completions,
              BufferPool& buffers, std::byte* scratch);

  // The lease that a completion belongs to, or null if that lease is over.
  Lease* Find(uint64_t id) {
    Lease& lease = leases_[ReceiveId(id).index()];
    return lease.id.value() == id && lease.lane.posted() > 0 ? &lease : nullptr;
  }

  // Null if none can be had just now. Only an urgent need is worth a new Q_Key.
  Lease* Acquire(uint32_t port, LaneHolder& holder, bool is_urgent, Time now);

  // For a lane with no slot posted.
  void Release(Lease& lease);

  // Slow. Takes the posted slots away from the device, and ends the lease. The caller then takes
  // them off the lane.
  void Flush(Lease& lease);

  // Connections with chunks on their way.
  void CountActive(int change) { active_ += change; }
  uint32_t active() const { return active_; }

  // Connections that are not idle.
  uint32_t awake() const {
    return std::max(1U, counters_.connections - counters_.idle_connections);
  }

  // Lanes for an active connection that has had `chunks` so far. They are slow to take
  // back, so each connection's part is kept for it, though a long transfer may borrow a few.
  // One that was granted in advance has seen the others like it take theirs, and the rest often
  // only send. So it may have twice its part.
  uint32_t Share(uint64_t chunks, bool was_foreseen) const {
    const auto lanes = static_cast<uint32_t>(leases_.size());
    const auto earned = static_cast<uint32_t>(std::min<uint64_t>(chunks / 64, kMostBorrowed));
    const uint32_t due = std::max((was_foreseen ? 2 : 1) * lanes / awake(), earned);
    return std::max(1U, std::min(due, lanes / std::max(1U, active_)));
  }

  // The same for one that has `posted` slots, and only expects messages. Nobody can take those
  // lanes from it meanwhile.
  uint32_t ShareInAdvance(uint64_t chunks, uint32_t held, uint32_t posted) const {
    const auto lanes = static_cast<uint32_t>(leases_.size());
    if (posted > shape_.slots / 2 / awake()) return 0;

    // Connections tend to come in crowds, and the first must leave some for the last.
    const uint32_t free = lanes - counters_.lanes_leased + held;
    const uint32_t first = free == lanes ? lanes / 3 + 1 : 2 + 3 * free / lanes;
    return std::min(lanes / awake(), chunks > 0 ? lanes : first);
  }

  // The completion queue is sized for the slots, so they have a budget.
  uint32_t depth() const { return shape_.depth; }
  uint32_t slots() const { return shape_.slots; }
  uint32_t slots_left() const { return shape_.slots - counters_.slots_posted; }
  void OnSlotsPosted(uint32_t count) { counters_.slots_posted += count; }
  void OnSlotsGone(uint32_t count) { counters_.slots_posted -= count; }

  Time deadline() const {
    return stale_keys_ > 0 && counters_.slots_posted == 0 ? next_key_change_ : kNever;
  }
  void OnDeadline(Time now);

 private:
  static constexpr uint32_t kMostBorrowed = 16;

  Lease* Cheapest(uint32_t port, const LaneHolder& holder, Time now);
  uint32_t DrawKey();
  bool ChangeKey(Lease& lease, Time now);
  void EndLease(Lease& lease, bool needs_key);

  Random& random_;
  EndpointCounters& counters_;
  SlowCalls& slow_calls_;
  Shape shape_{};
  std::vector<Lease> leases_;
  uint32_t active_ = 0;
  uint32_t stale_keys_ = 0;
  Time next_key_change_ = kAtOnce;  // In a quiet time.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_QUEUES_LANE_POOL_H_
