// A RoCEv2 NIC with RC queue pairs. It does everything in hardware, so it works on while its
// process is paused, and nothing that it does takes time but the wire.
//
// ACKs, NAKs and CNPs leave first. Then the queue pairs that their rates allow take turns, a packet
// each, the highest priority first. No queue pair number is used twice, so a late packet never
// meets a later connection.

#ifndef MPRUD_SIM_BASELINE_RC_NIC_H_
#define MPRUD_SIM_BASELINE_RC_NIC_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/base/counters.h"
#include "core/base/timer_heap.h"
#include "core/verbs/device.h"
#include "sim/baseline/dcqcn.h"
#include "sim/baseline/receive_half.h"
#include "sim/baseline/send_half.h"
#include "sim/fabric/fabric.h"
#include "sim/nic/byte_ranges.h"
#include "sim/nic/fifo.h"
#include "sim/nic/network_side.h"
#include "sim/nic/observer.h"
#include "sim/run/alarm.h"

namespace mprud::sim::rc {

// Whoever made a queue pair. It may destroy that queue pair only from OnRetriesExceeded().
class QueuePairOwner {
 public:
  virtual ~QueuePairOwner() = default;

  // The first of the peer's operations that needs a receive and has none.
  virtual uint64_t first_unready() const = 0;
  // The packet has been taken, and its payload belongs there.
  virtual void OnLanded(const Landing& landing, const Datagram& datagram) = 0;
  virtual void OnAcknowledged(const Request& request) = 0;
  virtual void OnRetriesExceeded() = 0;
};

// What the two ends of a queue pair agree on. Both have one 5-tuple for good.
struct Agreement {
  uint32_t path = 0;  // Picks the port and the address at each end.
  uint32_t flow_label = 0;
  uint32_t first_sequence = 0;
  uint8_t priority = 0;
  bool is_selective = false;
};

class RcNic final : public NetworkSide, public ObservedNic {
 public:
  // The caller plugs it into the fabric.
  RcNic(Fabric& fabric, const std::vector<verbs::PortInfo>& ports);

  RcNic(const RcNic&) = delete;
  RcNic& operator=(const RcNic&) = delete;

  // Makes a queue pair here and one on `peer`, joined to each other, and returns their numbers.
  std::pair<uint32_t, uint32_t> Join(QueuePairOwner& owner, RcNic& peer, QueuePairOwner& peer_owner,
                                     const Agreement& agreement);
  void Destroy(uint32_t number);
  // It takes effect at `due`, which is never earlier than that of the one before.
  void Post(uint32_t number, const Request& request, Time due);

  // Writes `bytes`, which are empty if `source` is hollow, to the host's memory.
  void Write(std::span<std::byte> destination, std::span<const std::byte> bytes,
             const Source& source);

  // Adds the queue pair to the counters as one more path.
  void Inspect(uint32_t number, ConnectionCounters& counters,
               std::vector<PathCounters>& paths) const;

  uint32_t mtu() const { return ports_.front().info.mtu; }
  const NicCounters& counters() const { return counters_; }

  // Receives belong to connections, which keep this up to date.
  ByteRanges& receives() { return receives_; }

  void set_on_send_posted(std::function<void(uint32_t port)> callback) override {
    on_send_posted_ = std::move(callback);
  }
  Time NextTransmit(uint32_t port) const override;
  bool Transmit(uint32_t port, Datagram& out) override;
  Arrival Receive(uint32_t port, const Datagram& datagram) override;
  void SetPortActive(uint32_t port, bool active) override;

  void set_observer(NicObserver* observer) override { observer_ = observer; }
  bool ReceivePointsInto(std::span<const std::byte> bytes) const override {
    return Overlaps(receives_, bytes);
  }
  bool SendPointsInto(std::span<const std::byte> bytes) const override {
    return Overlaps(sends_, bytes);
  }

 private:
  struct QueuePair {
    Time next_send() const { return std::max(requester->next_send(), dcqcn.next_send()); }

    QueuePairOwner& owner;
    uint32_t number;
    uint32_t peer_number;
    uint32_t port;
    verbs::Gid source;
    verbs::Gid destination;
    uint32_t flow_label;
    uint8_t priority;
    std::unique_ptr<SendHalf> requester;
    std::unique_ptr<ReceiveHalf> responder;
    Dcqcn dcqcn;
    PathCounters sent;
  };

  struct Port {
    verbs::PortInfo info;
    Fifo<uint32_t> answering;
    std::array<TimerHeap, verbs::kPriorities> turns;
  };

  struct Posting {
    uint32_t number = 0;
    Request request;
    Time due;
  };

  uint32_t next_number() const { return static_cast<uint32_t>(queue_pairs_.size()); }
  const verbs::Gid& AddressOf(uint32_t path) const;
  void Create(QueuePairOwner& owner, const RcNic& peer, uint32_t peer_number,
              const Agreement& agreement);
  bool TransmitRequest(TimerHeap& turns, Datagram& out);
  void Fill(const QueuePair& queue_pair, const Outgoing& packet, Datagram& out);
  // Returns whether the packet was taken.
  bool OnRequest(QueuePair& queue_pair, const Headers& headers, const Datagram& datagram);
  void OnResponse(QueuePair& queue_pair, const Headers& headers, const Datagram& datagram);
  void Release(const Request& request);
  void Schedule(const QueuePair& queue_pair);
  void RunTimers();
  void WakePort(uint32_t port) const;

  Fabric& fabric_;
  std::vector<Port> ports_;
  NicObserver* observer_ = nullptr;
  std::function<void(uint32_t port)> on_send_posted_;
  NicCounters counters_;
  // The addresses that it may still touch. No two buffers overlap.
  ByteRanges sends_;
  ByteRanges receives_;

  std::vector<std::unique_ptr<QueuePair>> queue_pairs_;  // By number; null once destroyed.
  Fifo<Posting> postings_;                               // That are not yet due.
  TimerHeap timeouts_;
  Alarm alarm_;
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_RC_NIC_H_
