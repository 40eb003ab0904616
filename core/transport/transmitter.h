// The endpoint's sending queue pairs, shared by all connections. Each port has a few for its paths,
// and as many for reports, which must not wait behind data going the same way.
//
// Memory and address handles belong to the device until the requests that name them are done. A
// ticket stands for every request staged so far, and has passed when all of those are.

#ifndef MPRUD_CORE_TRANSPORT_TRANSMITTER_H_
#define MPRUD_CORE_TRANSPORT_TRANSMITTER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "core/base/counters.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/send_queue.h"
#include "core/verbs/device.h"
#include "core/wire/format.h"

namespace mprud {

// Where a datagram for a shared queue goes.
struct Destination {
  const verbs::AddressHandle* handle;
  uint32_t shared_queue;
  uint32_t connection_index;
};

// Stages a datagram whose first entry is the header followed by copies of `body` and `tail`. The
// caller has checked for room.
verbs::SendRequest& StageDatagram(SendQueue& queue, const Destination& to,
                                  const wire::Header& header, wire::Bytes body, wire::Bytes tail);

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
    size_t header_bytes() const {
      return size_t{ports} * queues_per_port() * SendQueue::HeaderBytes(depth, mtu);
    }
  };

  explicit Transmitter(EndpointCounters& counters) : counters_(counters) {}

  Status Open(verbs::Device& device, const Shape& shape, std::span<std::byte> headers,
              uint32_t key);

  SendQueue& queue(uint32_t port, uint32_t path) { return *queues_[IndexOf(port, path)]; }
  SendQueue& report_queue(uint32_t port, uint32_t path) {
    return *queues_[IndexOf(port, path) + shape_.queues()];
  }

  struct Polled {
    bool any = false;
    bool more = false;
  };
  Polled Poll(Time now);
  void Flush();

  void SetPortUp(uint32_t port, bool up);

  uint64_t ticket() const { return shared_.epoch; }
  bool HasPassed(uint64_t ticket) const;

  // Slow. Makes the ticket pass, by resetting the queues that hold it up.
  void Expedite(uint64_t ticket);

  // Destroys the handle once no request can name it.
  void Retire(std::unique_ptr<verbs::AddressHandle> handle);

  Time deadline() const;

 private:
  struct Retired {
    std::unique_ptr<verbs::AddressHandle> handle;
    uint64_t ticket;
  };

  // Paths take the ports in turn.
  uint32_t IndexOf(uint32_t port, uint32_t path) const {
    return port * shape_.queues_per_port() + path / shape_.ports % shape_.queues();
  }
  void RepairQueues(Time now);

  EndpointCounters& counters_;
  SendQueue::Shared shared_;
  Shape shape_{};
  bool any_broken_ = false;
  Time next_repair_ = kAtOnce;
  // The queues go first, and with them every request that names a retired handle.
  std::deque<Retired> retired_;
  std::unique_ptr<verbs::CompletionQueue> completions_;
  std::vector<std::unique_ptr<SendQueue>> queues_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_TRANSMITTER_H_
