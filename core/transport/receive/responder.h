// Carries out a peer's writes, reads and atomics. A UD queue pair has none of those, so the
// target's processor does what an RC NIC would.
//
// An operation is admitted in the order of its stream: its key, range and rights are checked, and
// it claims its range. It takes effect later, when all before it have: a write's last bytes land,
// an atomic is applied, or a read's answer sets out. The stream delivers each message once, so a
// repeated datagram repeats nothing.

#ifndef MPRUD_CORE_TRANSPORT_RECEIVE_RESPONDER_H_
#define MPRUD_CORE_TRANSPORT_RECEIVE_RESPONDER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/fifo.h"
#include "core/placement/copier.h"
#include "core/transport/operation.h"
#include "core/transport/position.h"
#include "core/transport/receive/matcher.h"
#include "core/transport/receive/regions.h"
#include "core/wire/message.h"

namespace mprud {

class Responder {
 public:
  struct Means {
    Pool<Operation>& served;
    Regions& regions;
    Copier& copier;
  };

  Responder(const Means& means, const Ties& ties, Matcher& matcher)
      : served_(means.served),
        regions_(means.regions),
        copier_(means.copier),
        counters_(ties.counters),
        rare_(ties.rare),
        options_(ties.options),
        matcher_(matcher),
        claimant_{ties.seat.peer(), ties.routes.local().index},
        notifying_(ties.routes.local()) {}

  // A connection takes only a part of what is left of the pool, so silent peers cannot fill it.
  bool is_full() const {
    return held_over_.empty() && (served_.available() == 0 || open_ > served_.available() / 3);
  }
  const Claimant& claimant() const { return claimant_; }
  bool is_quiet() const { return open_ == 0 && refused_part_ == Code::kOk; }

  // Answers are still being read out of a region. Only others of their kind may begin meanwhile.
  bool is_fetching() const { return fetching_ > 0; }

  // A short read is copied at once, so it is in order with everything.
  static bool Fetches(const Operation& operation) {
    return operation.record.verb == wire::Verb::kRead && operation.event.size > wire::kTailBytes;
  }

  // Null if it must wait for room or for a receive. The operation's `bytes` are those that may be
  // written before it takes effect, once its claim is granted.
  Operation* Admit(const wire::Message& message, uint64_t size);

  void Execute(Operation* operation);
  void Drop(Operation* operation, Code code);

  // It will be admitted again in the next epoch. It keeps its claim meanwhile, since a write may be
  // half done. The newest goes first.
  void Undo(Operation* operation);

  // They will not come again after all.
  void DropHeldOver() {
    while (!held_over_.empty()) Free(held_over_.Pop());
  }

  // Lets other connections have all its ranges. Writes must not go on, and nor must answers. If
  // there are any of those, it returns the ticket of the last that went to the device.
  std::optional<uint64_t> YieldClaims();

  // Answers that have yielded queue up for their ranges again. They may be sent once they have
  // them.
  void RenewClaims();
  bool AnswersHaveClaims() const;

  // The device may read an answer's bytes until this has passed.
  static uint64_t TicketOf(const Operation& answer) {
    return std::max(answer.ticket, answer.body.ticket);
  }

  // To be sent, and then given to OnAnswered().
  Fifo<Operation>& answers() { return answers_; }
  void OnAnswered(Operation* answer);

  // The region is going. An operation that has not taken effect will be refused. Slots may still
  // point into a write's range.
  void Refuse(Operation& operation);

  // Likewise for an answer, which goes on from a copy. The device may still read the original.
  // False if there is no memory for that.
  bool Detach(Operation& answer, uint64_t& spare_bytes);

 private:
  struct Copy {
    const Operation* answer;
    std::unique_ptr<std::byte[]> bytes;  // NOLINT(*-avoid-c-arrays): it may fail to be allocated.
    std::unique_ptr<verbs::MemoryRegion> region;
  };

  bool IsOwnAnswer(const Claim& claim) const {
    return claim.claimant == &claimant_ && claim.operation->role == Operation::Role::kAnswer;
  }
  Code Locate(Operation& operation, uint64_t length, const wire::Whole& whole);
  void TakeClaim(Operation& operation, uint64_t length, bool is_held_over);
  void Answer(Operation* operation);
  void Free(Operation* operation);

  Pool<Operation>& served_;
  Regions& regions_;
  Copier& copier_;
  ConnectionCounters& counters_;
  RarePathCounts& rare_;
  const ConnectionOptions& options_;
  Matcher& matcher_;
  Claimant claimant_;
  Waiter notifying_;
  Code refused_part_ = Code::kOk;  // The later parts of its operation are refused with it.
  uint32_t open_ = 0;
  uint32_t fetching_ = 0;
  Fifo<Operation> held_over_;  // Undone, in the order in which they will come again.
  Fifo<Operation> answers_;
  std::vector<Copy> copies_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_RECEIVE_RESPONDER_H_
