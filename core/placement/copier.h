// Everything that the processor does to messages' bytes.
//
// Most bytes go from the NIC straight to their place. The rest are copied: small messages, chunks
// that landed in a wrong slot, and writes to a region that allows no zero copy. All of that goes
// through this interface, so that one class decides how memory is reached, and what that costs.
//
// A copier may queue a copy and finish it later, on another core or on a GPU. Queued copies are
// numbered by tickets. Some are due: the endpoint waits for those before it posts anything to the
// device and before it ends a turn, so nobody can learn of bytes that are not yet there, and the
// device gets no buffer that is still being read. Meanwhile it goes on with its turn. A copier that
// queues nothing never has a ticket above zero, and then waiting costs one comparison.

#ifndef MPRUD_CORE_PLACEMENT_COPIER_H_
#define MPRUD_CORE_PLACEMENT_COPIER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "core/placement/memory.h"

namespace mprud {

// Thrown by a copier whose copies can no longer be trusted. The endpoint must then be destroyed.
struct CopyFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Copier {
 public:
  // Stands for a copy and all that were queued before it.
  using Ticket = uint64_t;

  virtual ~Copier() = default;

  // In all of these the two places do not overlap, and with no bytes either may be null.

  // A copy that is due. No queued copy writes `from`, or touches `to`. Between places of the host's
  // memory, one of up to kAtOnceBytes is done when the call returns.
  virtual void Copy(Memory to, Memory from, size_t bytes) = 0;
  static constexpr size_t kAtOnceBytes = 1024;

  // The same, but done when the call returns.
  virtual void CopyNow(Memory to, Memory from, size_t bytes) {
    Copy(to, from, bytes);
    AwaitDue();
  }

  // A copy that begins once `after` has passed, and is not due. Zero if it is done already.
  virtual Ticket CopyLater(Memory to, Memory from, size_t bytes, Ticket /*after*/) {
    Copy(to, from, bytes);
    return 0;
  }

  // For the end of a write, from a few bytes that are free when the call returns. Programs poll its
  // last byte or word from another thread, and then read the rest. So that lands after all that is
  // due and before any later copy, and is due itself.
  virtual void Publish(Memory to, Memory from, size_t bytes) = 0;

  // The device may have written a message to that GPU's memory. Makes it due that kernels see it.
  virtual void Flush(Memory /*landed*/) {}

  // Each returns the word that it found, which is aligned and in the host's memory. They are atomic
  // for the owner's threads too, and for other endpoints that expose the same memory.
  virtual uint64_t FetchAdd(Memory word, uint64_t operand) = 0;
  virtual uint64_t CompareSwap(Memory word, uint64_t expected, uint64_t operand) = 0;

  Ticket latest() const { return latest_; }

  // As far as the last wait has shown.
  bool HasPassed(Ticket ticket) const { return ticket <= passed_; }

  void MakeDue(Ticket ticket) { due_ = std::max(due_, ticket); }

  void Await(Ticket ticket) {
    if (!HasPassed(ticket)) [[unlikely]] {
      passed_ = Finish(ticket);
    }
  }
  void AwaitDue() { Await(due_); }
  void AwaitAll() { Await(latest_); }

 protected:
  Ticket TakeTicket() { return ++latest_; }
  Ticket passed() const { return passed_; }
  Ticket due() const { return due_; }

 private:
  // Returns once the ticket has passed, with the latest that is known to have.
  virtual Ticket Finish(Ticket ticket) { return ticket; }

  Ticket latest_ = 0;
  Ticket due_ = 0;
  Ticket passed_ = 0;
};

// For the host's ordinary memory. It queues nothing.
class HostCopier : public Copier {
 public:
  void Copy(Memory to, Memory from, size_t bytes) override;
  void Publish(Memory to, Memory from, size_t bytes) override;
  uint64_t FetchAdd(Memory word, uint64_t operand) override;
  uint64_t CompareSwap(Memory word, uint64_t expected, uint64_t operand) override;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_COPIER_H_
