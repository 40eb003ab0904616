// One end of a connection over RC queue pairs. It cuts operations into stripes, and lets them take
// effect and complete in order when all their stripes are done. If one queue pair fails, all of it
// does.
//
// The two ends reach each other directly, in no time and whatever the faults. That stands for the
// socket over which RC programs set up and tear down, and for the addresses that a real header has
// in place of an operation's number. It carries no data.

#ifndef MPRUD_SIM_BASELINE_CONNECTION_H_
#define MPRUD_SIM_BASELINE_CONNECTION_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "core/transport/endpoint.h"
#include "core/transport/event.h"
#include "sim/baseline/rc_nic.h"

namespace mprud::sim::rc {

// The process that a connection belongs to.
class ConnectionOwner {
 public:
  virtual ~ConnectionOwner() = default;

  virtual void Emit(const Event& event) = 0;
  // A write is in place, which a process that polls its memory would see.
  virtual void OnWritten() = 0;
  // The exposed bytes that an operation names.
  virtual std::span<std::byte> Resolve(uint64_t key, uint64_t address, uint64_t size) = 0;
  // The process posts a work request. Returns when it has done so.
  virtual Time PayForRequest() = 0;
};

class Connection final : public QueuePairOwner {
 public:
  Connection(ConnectionId id, RcNic& nic, ConnectionOwner& owner)
      : id_(id), nic_(nic), owner_(owner) {}

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Makes a queue pair at both ends for each agreement, and asks `peer` to accept.
  void Connect(Connection& peer, std::span<const Agreement> agreements,
               std::span<const std::byte> data);

  // These need an open connection. The work is a send, write or read of one part.
  void Accept(std::span<const std::byte> data);
  void Post(const Work& work);
  void Receive(std::span<std::byte> buffer, uint64_t tag);
  // Closes both ends, each with its own code. Their open operations fail.
  void Close(Code own, Code peers);

  // The process has taken the completion of a receive. An ACK says only that the NIC has the
  // message, and the checkers let a send succeed only once the process has.
  void OnReceivePolled();

  ConnectionId id() const { return id_; }
  bool open() const { return peer_ != nullptr; }
  ConnectionInfo Inspect() const;

  uint64_t first_unready() const override;
  void OnLanded(const Landing& landing, const Datagram& datagram) override;
  void OnAcknowledged(const Request& request) override;
  void OnRetriesExceeded() override { Close(Code::kPeerTimeout, Code::kPeerReset); }

 private:
  // An operation that this end has posted.
  struct Posted {
    bool takes_receive() const { return work.kind == Work::Kind::kSend || work.immediate; }

    Work work;  // Without its parts.
    std::span<std::byte> bytes;
    uint64_t receive = 0;  // How many operations before it take one.
    uint64_t stripes_left = 0;
    bool has_taken_effect = false;

    // What the NIC that its bytes go to knows of it.
    std::optional<uint64_t> landed;  // Bytes, from its first packet on.
    bool is_asked = false;           // A read's request has arrived.
    // Programs poll the last byte of a write, so that is held back until the write's turn has come.
    std::byte last_byte{};
    Source last_source;
  };

  struct PostedReceive {
    std::span<std::byte> buffer;
    uint64_t tag = 0;
  };

  Posted& PostedAt(uint64_t message) { return posted_[message - first_posted_]; }
  // Returns how many stripes it has posted.
  uint64_t Stripe(const Request& whole, bool takes_receive);
  // Where the bytes of one of the peer's operations go, or for a read come from.
  std::span<std::byte> TargetOf(const Posted& operation);
  void TakeEffectInOrder();
  void CompleteInOrder();
  void CompleteReceive(Event event);
  void Complete(const Posted& operation, Code code);
  void End(Code code);
  void Emit(Event event);

  ConnectionId id_;
  RcNic& nic_;
  ConnectionOwner& owner_;
  Connection* peer_ = nullptr;
  std::vector<uint32_t> queue_pairs_;
  size_t turn_ = 0;      // The queue pair for the next stripe.
  ConnectionInfo info_;  // With the queue pairs' counters only once they are gone.

  std::deque<Posted> posted_;
  uint64_t first_posted_ = 0;
  uint64_t receives_needed_ = 0;

  uint64_t next_effect_ = 0;  // Of the peer's operations.
  Fifo<uint64_t> unpolled_;   // Those whose receives have completed.
  std::deque<PostedReceive> receives_;
  uint64_t first_receive_ = 0;
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_CONNECTION_H_
