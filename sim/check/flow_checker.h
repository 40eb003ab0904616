// Everything that is demanded of one flow, behind the calls that its two ends make. It hands out
// the buffers and is told of each completion; it knows neither the protocol nor the network.

#ifndef MPRUD_SIM_CHECK_FLOW_CHECKER_H_
#define MPRUD_SIM_CHECK_FLOW_CHECKER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "core/base/result.h"
#include "sim/check/buffer_ring.h"
#include "sim/check/findings.h"
#include "sim/check/ledger.h"
#include "sim/check/memory_watch.h"
#include "sim/nic/clock.h"
#include "tools/measure/content.h"

namespace mprud::sim {

struct ByteFigures {
  uint64_t delivered = 0;
  uint64_t wrong = 0;
  uint64_t in_place = 0;  // Put home by the NIC, and not overwritten by it since.
};

class FlowChecker {
 public:
  // All of it must outlive the checker.
  struct Setting {
    uint32_t flow;
    uint32_t depth;
    Content& content;
    MemoryWatch& sender;
    MemoryWatch& receiver;
    const Clock& clock;
    Findings& findings;
    PoisonedMemory& memory;
  };

  static Result<std::unique_ptr<FlowChecker>> Create(const Setting& setting);

  // What each end must register.
  std::span<std::byte> memory(Role role) { return end(role).ring.memory(); }

  // Makes the buffer of `message` ready and offers it to `post`, which says whether it was taken.
  // The open operations of an end must be consecutive messages, at most `depth` of them.
  bool Post(Role role, uint64_t message, const std::function<bool(std::span<std::byte>)>& post);

  // Each takes the message as the completion names it, however wrong that may be.
  void CompleteSend(uint64_t message, bool success);
  void CompleteReceive(uint64_t message, bool success, uint64_t size);

  // The end's connection has had its last event, so none of its operations may be open.
  void OnClosed(Role role);

  // The end's endpoint was destroyed, which gives its buffers back with no completion.
  void OnEndpointGone(Role role);

  void FailRest() { ledger_.FailRest(); }

  // For the end of a run: looks for writes into the buffers that were given back.
  void CheckResting();

  uint64_t open(Role role) const { return role == Role::kSend ? sends_.open : receives_.open; }
  uint64_t count() const { return setting_.content.count(); }
  uint64_t next_delivery() const { return ledger_.next_delivery(); }
  const MessageFigures& messages() const { return ledger_.figures(); }
  const ByteFigures& bytes() const { return bytes_; }

 private:
  struct End {
    BufferRing ring;
    MemoryWatch& watch;
    uint64_t oldest = 0;  // Of the open operations.
    uint64_t open = 0;
  };

  FlowChecker(const Setting& setting, BufferRing sends, BufferRing receives);

  End& end(Role role) { return role == Role::kSend ? sends_ : receives_; }

  // Whether `message` is the one whose turn it is to complete. Objects if not.
  bool IsDue(Role role, uint64_t message);
  void CheckDelivery(const Buffer& buffer, uint64_t size);
  bool ObjectIfAnotherMessage(uint64_t message, std::span<const std::byte> bytes);
  void ReleaseOldest(Role role);

  Setting setting_;
  End sends_;
  End receives_;
  Ledger ledger_;
  ByteFigures bytes_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_FLOW_CHECKER_H_
