// One end of a connection over RC queue pairs. It cuts messages into stripes, and completes them in
// order when all their stripes are done. If one queue pair fails, all of it does.
//
// The two ends reach each other directly, in no time and whatever the faults. That stands for the
// socket over which RC programs set up and tear down, and carries no data.

#ifndef MPRUD_SIM_BASELINE_CONNECTION_H_
#define MPRUD_SIM_BASELINE_CONNECTION_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "core/transport/endpoint.h"
#include "core/transport/event.h"
#include "sim/baseline/rc_nic.h"

namespace mprud::sim::rc {

class Connection final : public QueuePairOwner {
 public:
  Connection(ConnectionId id, RcNic& nic, std::function<void(const Event&)> emit)
      : id_(id), nic_(nic), emit_(std::move(emit)) {}

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Makes a queue pair at both ends for each agreement, and asks `peer` to accept.
  void Connect(Connection& peer, std::span<const Agreement> agreements,
               std::span<const std::byte> data);

  // These need an open connection.
  void Accept(std::span<const std::byte> data);
  void Send(std::span<const std::byte> message, uint64_t tag);
  void Receive(std::span<std::byte> buffer, uint64_t tag);

  // Closes both ends, each with its own code. Their open operations fail.
  void Close(Code own, Code peers);

  // The process has taken the completion of a receive. An ACK says only that the NIC has the
  // message, and the checkers let a send succeed only once the process has.
  void OnReceivePolled();

  ConnectionId id() const { return id_; }
  bool open() const { return peer_ != nullptr; }
  ConnectionInfo Inspect() const;

  uint64_t receives_posted() const override { return first_receive_ + receives_.size(); }
  std::span<std::byte> Room(uint64_t message, uint64_t offset) override;
  void OnLanded(const Landing& landing, uint64_t bytes) override;
  void OnAcknowledged(uint64_t message) override;
  void OnRetriesExceeded() override { Close(Code::kPeerTimeout, Code::kPeerReset); }

 private:
  struct PostedSend {
    uint64_t tag = 0;
    uint64_t size = 0;
    uint64_t stripes_left = 0;
  };

  struct PostedReceive {
    std::span<std::byte> buffer;
    uint64_t tag = 0;
    uint64_t size = 0;  // So far.
    uint32_t stripes_done = 0;
    bool whole = false;
  };

  void CompleteSends();
  void CompleteReceive(Code code);
  void End(Code code);
  void Emit(Event::Kind kind, Code code = Code::kOk, uint64_t tag = 0, uint64_t size = 0);

  ConnectionId id_;
  RcNic& nic_;
  std::function<void(const Event&)> emit_;
  Connection* peer_ = nullptr;
  std::vector<uint32_t> queue_pairs_;
  size_t turn_ = 0;      // The queue pair for the next stripe.
  ConnectionInfo info_;  // With the queue pairs' counters only once they are gone.

  std::deque<PostedSend> sends_;
  uint64_t first_send_ = 0;
  uint64_t sends_polled_ = 0;  // By the peer's process.
  std::deque<PostedReceive> receives_;
  uint64_t first_receive_ = 0;
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_CONNECTION_H_
