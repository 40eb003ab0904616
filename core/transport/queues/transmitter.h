// The endpoint's sending queue pairs, shared by all connections.
//
// Each port has a few for data, and as many for reports, which must not wait behind data that goes
// the same way. Each priority gets such a set when it is first used. Each port also has one
// lifeline, at the highest priority, by which a connection that others starve can tell that its
// peer lives.
//
// A buffer or an address handle belongs to the NIC until every request that names it is done, and
// tracking each request would be slow. So whoever wants one back takes a ticket, which stands for
// all requests staged so far, and waits until that has passed.

#ifndef MPRUD_CORE_TRANSPORT_QUEUES_TRANSMITTER_H_
#define MPRUD_CORE_TRANSPORT_QUEUES_TRANSMITTER_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "core/base/counters.h"
#include "core/base/index_set.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/queues/send_queue.h"
#include "core/verbs/device.h"
#include "core/wire/format.h"

namespace mprud {

// Where a datagram for a shared queue goes.
struct Destination {
  const verbs::AddressHandle* handle;
  uint32_t shared_queue;
  uint32_t connection_index;
};

struct Staged {
  verbs::SendRequest& request;
  std::byte* body;
};

// Stages a datagram whose first entry is the header, and `body_bytes` for the caller to fill in.
// The caller has checked for room.
inline Staged StageDatagram(SendQueue& queue, const Destination& to, const wire::Header& header,
                            size_t body_bytes) {
  verbs::SendRequest& request = queue.Stage(1).front();
  const std::span<std::byte> bytes = queue.AllocateHeader(sizeof(header) + body_bytes);
  request.handle = to.handle;
  request.remote_queue_pair = to.shared_queue;
  request.remote_q_key = wire::kSharedQKey;
  request.immediate = to.connection_index;
  request.entry_count = 1;
  request.entries[0] = {bytes.data(), static_cast<uint32_t>(bytes.size()), queue.header_key()};
  return {request, wire::Put(bytes.data(), header)};
}

class Transmitter {
 public:
  static constexpr uint32_t kLeastReportDepth = 128;

  static constexpr uint32_t kMostQueues = 4;

  struct Shape {
    uint32_t ports;
    uint32_t paths;
    uint32_t depth;
    uint32_t mtu;

    // Of a port, for data and again for reports. Several, because some devices take a datagram's
    // route from its source queue pair. Few, because a device serves them in turn, and a report
    // must wait for them all.
    uint32_t queues() const { return std::min((paths + ports - 1) / ports, kMostQueues); }
    // One report can be dozens of datagrams at the smallest MTU, and is useless in part.
    uint32_t report_depth() const { return std::max(depth, kLeastReportDepth); }
    uint32_t queues_per_port() const { return 2 * queues(); }
    uint32_t queues_in_set() const { return ports * queues_per_port(); }
  };

  Transmitter(verbs::Device& device, const Shape& shape, EndpointCounters& counters, Copier& copier)
      : device_(device), counters_(counters), shared_{copier}, shape_(shape) {}

  // Slow, unless that priority is open already. The first also makes the lifelines.
  Status Open(uint8_t priority);

  // Slow. From now on data can be sent from memory that the device cannot reach.
  Status OpenStages();

  SendQueue& queue(uint32_t port, uint32_t path, uint8_t priority) {
    return *queues_[first_[priority] + IndexOf(port, path)];
  }
  SendQueue& report_queue(uint32_t port, uint32_t path, uint8_t priority) {
    return *queues_[first_[priority] + IndexOf(port, path) + shape_.queues()];
  }
  SendQueue& lifeline(uint32_t port) { return *queues_[shape_.queues_in_set() + port]; }

  struct Polled {
    bool any = false;
    bool more = false;
  };
  Polled Poll(Time now);
  void Flush();

  // For data that has been staged. An idle port must not wait for the whole turn's, so the first
  // few are posted at once, and more each time while those leave.
  void Hurry(const SendQueue& queue, uint32_t count) {
    if (hurry_at_ == 0) hurry_at_ = queue.is_idle() ? kFirstHurried : UINT32_MAX;
    hurried_ += count;
    if (hurried_ < hurry_at_) return;
    const uint32_t next = hurry_at_ < kLastHurried ? 3 * hurry_at_ : UINT32_MAX;
    Flush();
    hurry_at_ = next;
  }

  // The most datagrams of data that may leave before the last in the queue, as all take turns.
  uint16_t MostAhead(const SendQueue& queue) const {
    return static_cast<uint16_t>(
        std::min<uint32_t>(queue.unfinished() * shape_.ports * shape_.queues(), UINT16_MAX));
  }

  // Requests that the device holds, on all ports.
  uint32_t Unfinished(uint8_t priority) const {
    uint32_t count = 0;
    for (const auto& queue : SetOf(priority)) count += queue->unfinished();
    return count;
  }

  void SetPortUp(uint32_t port, bool up);

  uint64_t ticket() const { return shared_.epoch; }
  bool HasPassed(uint64_t ticket, uint8_t priority) const {
    return HasPassed(ticket, SetOf(priority));
  }

  // Makes the ticket pass at that priority. Slow if queues hold it up, since those are reset.
  void Expedite(uint64_t ticket, uint8_t priority) { Expedite(ticket, SetOf(priority)); }

  // The same, after a look at what the device has done since the last Poll().
  void Purge(uint64_t ticket, uint8_t priority) { Purge(ticket, SetOf(priority)); }

  // Destroys the handle once no request can name it.
  void Retire(std::unique_ptr<verbs::AddressHandle> handle);

  Time deadline() const;

 private:
  static constexpr uint32_t kFirstHurried = 2;
  static constexpr uint32_t kLastHurried = 18;

  struct Retired {
    std::unique_ptr<verbs::AddressHandle> handle;
    uint64_t ticket;
  };

  // What the queues of one priority share.
  struct Set {
    std::unique_ptr<std::byte[]> headers;  // NOLINT(*-avoid-c-arrays): untouched until used.
    std::unique_ptr<verbs::MemoryRegion> region;
    std::unique_ptr<verbs::CompletionQueue> completions;
  };

  // Paths take the ports in turn.
  uint32_t IndexOf(uint32_t port, uint32_t path) const {
    return port * shape_.queues_per_port() + path / shape_.ports % shape_.queues();
  }
  using Queues = std::span<const std::unique_ptr<SendQueue>>;
  Queues SetOf(uint8_t priority) const {
    return Queues(queues_).subspan(first_[priority], shape_.queues_in_set());
  }
  static bool HasPassed(uint64_t ticket, Queues queues);
  void Expedite(uint64_t ticket, Queues queues);
  void Purge(uint64_t ticket, Queues queues);
  void DestroyRetired(Time now);
  Polled TakeCompletions();
  void RepairQueues(Time now);

  verbs::Device& device_;
  EndpointCounters& counters_;
  SendQueue::Shared shared_;
  Shape shape_;
  IndexSet opened_;  // Priorities.
  IndexSet ports_down_;
  std::array<uint32_t, verbs::kPriorities> first_{};  // In queues_.
  uint32_t hurry_at_ = 0;                             // Zero until the turn's first data.
  uint32_t hurried_ = 0;
  bool has_stages_ = false;
  bool any_broken_ = false;
  bool was_expedited_ = false;  // Whoever waits for the device has yet to hear of it.
  Time next_repair_ = kAtOnce;
  Time crowded_since_ = kNever;  // Since when too many handles have been retired.
  // The queues go first, and with them every request that names a retired handle.
  std::deque<Retired> retired_;
  std::vector<Set> sets_;
  std::vector<std::unique_ptr<SendQueue>> queues_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_QUEUES_TRANSMITTER_H_
