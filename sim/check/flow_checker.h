// Everything that is demanded of one flow, behind the calls that its two ends make. It hands out
// the buffers and is told of each completion; it knows neither the protocol nor the network.
//
// Role::kSend names the end that starts the flow's operations, and Role::kReceive the other.

#ifndef MPRUD_SIM_CHECK_FLOW_CHECKER_H_
#define MPRUD_SIM_CHECK_FLOW_CHECKER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>

#include "core/base/result.h"
#include "sim/check/buffer_ring.h"
#include "sim/check/counter.h"
#include "sim/check/delivery.h"
#include "sim/check/findings.h"
#include "sim/check/ledger.h"
#include "sim/check/memory_watch.h"
#include "sim/check/receive_pool.h"
#include "sim/check/shared_region.h"
#include "sim/check/target.h"
#include "sim/measure/content.h"
#include "sim/nic/clock.h"
#include "sim/nic/fifo.h"
#include "sim/scenario/ops.h"
#include "sim/scenario/terms.h"

namespace mprud::sim {

class FlowChecker {
 public:
  // All that it refers to must outlive the checker.
  struct Setting {
    uint32_t flow;
    uint32_t depth;
    Content& content;
    MemoryWatch& sender;
    MemoryWatch& receiver;
    const Clock& clock;
    Findings& findings;
    PoisonedMemory& memory;
    Ops ops;
    SharedRegion* shared = nullptr;  // For a flow with `overlap`.
    Terms terms;
    Counter* counter = nullptr;  // For a flow with atomics.
  };

  // Is given a buffer and, for a write or read, its offset in memory(Role::kExposed). For an atomic
  // it is given no buffer, and the value to expect. Says whether the transport took the operation.
  using Poster = std::function<bool(std::span<std::byte>, uint64_t)>;

  // The memory that a flow takes, with its part of a SharedRegion.
  static uint64_t BytesNeeded(const Content& content, uint32_t depth, const Ops& ops, bool overlap);

  static Result<std::unique_ptr<FlowChecker>> Create(const Setting& setting);

  // What the ends must register. Empty if the flow has no such buffers.
  std::span<std::byte> memory(Role role);

  // The sender posts consecutive messages, and the receiver those that take a receive.
  bool HasRoom(Role role, uint64_t message) const;
  bool Post(Role role, uint64_t message, const Poster& post);

  // Each takes the message as the completion names it, however wrong that may be.
  void CompleteSend(uint64_t message, bool success, uint64_t found = 0);
  void CompleteReceive(uint64_t message, bool success, uint64_t size);
  // For a receive that came from the pool, and that the flow has not posted.
  void CompleteShared(uint64_t message, bool success, uint64_t size, ReceivePool& pool,
                      size_t index);

  // Delivers the writes whose last bytes show. The receiver must have taken all its events.
  void LookForWrites();
  bool awaits_writes() const { return !writes_.empty(); }

  // Looks for strays in the oldest buffers of that end in which messages are arriving. Returns how
  // many bytes it has looked at.
  uint64_t Scan(Role role);

  // The receiver has accepted a connection, and the sender goes on at `message` on it. The flow's
  // connections count from 1.
  void OnAccepted(uint32_t connection);
  void OnResumed(uint32_t connection, uint64_t message);

  // The end's connection has had its last event, so none of its operations may be open.
  void OnClosed(Role role);

  // The end's endpoint was destroyed, which gives its buffers back with no completion.
  void OnEndpointGone(Role role);

  void FailRest() { ledger_.FailRest(); }

  // For the end of a run: looks for writes into the buffers that were given back.
  void CheckResting();

  uint64_t open(Role role) const { return opened(role).size(); }
  Code FateOf(uint64_t message) const { return fates_.of(message); }
  bool NeedsReceive(uint64_t message) const;

  // Those behind a failure that stops the connection stay open until it closes.
  bool awaits_receives() const {
    return !open_receives_.empty() && FateOf(open_receives_[0]) != Code::kCancelled;
  }
  uint64_t count() const { return setting_.content.count(); }
  uint64_t bytes_needed() const {
    return BytesNeeded(setting_.content, setting_.depth, setting_.ops, setting_.shared != nullptr);
  }
  uint64_t SizeOf(uint64_t message) const { return setting_.content.SizeOf(message); }
  uint64_t next_delivery() const { return ledger_.next_delivery(); }
  const MessageFigures& messages() const { return ledger_.figures(); }
  const ByteFigures& bytes() const { return bytes_; }

 private:
  FlowChecker(const Setting& setting, BufferRing sends);

  const Fifo<uint64_t>& opened(Role role) const {
    return role == Role::kSend ? open_sends_ : open_receives_;
  }
  Op OpOf(uint64_t message) const { return setting_.ops.of(message); }

  bool PostSend(uint64_t message, const Poster& post);
  bool PostAtomic(uint64_t message, const Poster& post);
  bool PostReceive(uint64_t message, const Poster& post);

  // Whether `message` is the one whose turn it is to complete. Objects if not.
  bool IsDue(Role role, uint64_t message);

  void Succeed(uint64_t message, uint64_t found);
  bool DeliverLatestVisible(size_t lookahead);
  void DeliverWritesBelow(uint64_t end);
  void DeliverWrite(uint64_t message);
  bool MaySucceed(uint64_t message);
  void ReleaseOldestSend(bool is_whole);
  void ReleaseOldestReceive(bool is_whole);
  void CheckSink(const Buffer& sink, bool is_whole);

  Setting setting_;
  Fates fates_;
  BufferRing sends_;
  std::unique_ptr<BufferRing> receives_;  // Null in a flow with no send,
  std::unique_ptr<Target> target_;        // and in one with nothing else.
  Fifo<uint64_t> open_sends_;
  Fifo<uint64_t> open_receives_;
  std::set<uint64_t> writes_;             // That the target awaits.
  std::map<uint64_t, uint64_t> guesses_;  // Of the open atomics.
  uint64_t least_count_ = 0;
  bool accepted_ = false;
  uint32_t senders_connection_ = 0;
  uint32_t receivers_connection_ = 0;
  Ledger ledger_;
  ByteFigures bytes_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_FLOW_CHECKER_H_
