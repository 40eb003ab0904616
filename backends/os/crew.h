// Threads that help one endpoint, so that it can use several cores.
//
// They take two kinds of work off the endpoint's thread: its copies, and a NIC's calls that post.
// Both are handed over through rings, with no lock and no system call. Whenever the
// endpoint's thread has to wait for some, or the helpers fall behind, it does that work itself. So
// they may sleep, and they do unless there is much to do.

#ifndef MPRUD_BACKENDS_OS_CREW_H_
#define MPRUD_BACKENDS_OS_CREW_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include "core/base/units.h"
#include "core/placement/copier.h"

namespace mprud::os {

// Those that this thread may run on.
uint32_t CountCores();

// All calls are for the endpoint's thread.
class Crew : public HostCopier {
 public:
  static constexpr uint32_t kMostCores = 16;

  // The simulator's model of a crew follows these too.
  static constexpr uint32_t kMostCopies = 1024;      // That are unfinished.
  static constexpr uint32_t kWaitingForHelper = 32;  // Beyond so many each, the caller copies.
  static constexpr uint32_t kMostErrands = 32;       // That are unfinished.
  static constexpr uint32_t kErrandsBehind = 3;      // With so many, the caller posts receives.
  static constexpr uint32_t kMostInErrand = 64;      // Requests.

  // Fewer are posted sooner than handed over. Sends also leave sooner if that overlaps with
  // building the next.
  static constexpr bool IsWorthErrand(size_t requests, size_t sends) {
    return requests >= 12 || sends >= 4;
  }

  // A call that is made elsewhere. Errands run one at a time, in order, and before any copy.
  class Errand {
   public:
    virtual void Run() = 0;

   protected:
    ~Errand() = default;
  };

  // The caller's core is one of them. Throws if a thread cannot be started.
  explicit Crew(uint32_t cores);
  ~Crew() override { Dismiss(); }

  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  void Copy(Memory to, Memory from, size_t bytes) override;
  void CopyNow(Memory to, Memory from, size_t bytes) override { HostCopier::Copy(to, from, bytes); }
  Ticket CopyLater(Memory to, Memory from, size_t bytes, Ticket after) override;
  void Publish(Memory to, Memory from, size_t bytes) override;

  // Whether helpers would take so many requests now. Asking often wakes them.
  bool WouldPost(size_t requests);

  // Errands are numbered from 1. The one that is kMostErrands before it must have run.
  uint64_t next_errand() const { return handed_.load(std::memory_order_relaxed) + 1; }
  void Hand(Errand& errand);
  bool HasRun(uint64_t errand) const { return errand <= ran_.load(std::memory_order_acquire); }
  bool IsBehindOnErrands() const {
    return next_errand() - ran_.load(std::memory_order_relaxed) > kErrandsBehind;
  }
  void AwaitErrand(uint64_t errand);

  // For each turn of the loop. It runs the errands of a helper that has lost its core.
  void Supervise();

  // By the helpers, in all.
  uint64_t copies_made() const { return copies_made_.load(std::memory_order_relaxed); }

 protected:
  Ticket Finish(Ticket ticket) override;

 private:
  static constexpr size_t kLine = 64;

  enum class State : uint32_t { kAsleep, kAwake, kDismissed };

  struct alignas(kLine) Job {
    Memory to;
    Memory from;
    size_t bytes;
    Ticket after;
    std::atomic<Ticket> finished;  // The latest copy in this place that has.
  };

  bool Recruit(size_t bytes);
  bool IsBehind();
  Ticket Scan(Ticket known, Ticket most) const;
  uint32_t RunCopies(Ticket most, Ticket& known);
  bool RunErrands();
  void Help(bool is_first);
  void Dismiss();

  std::vector<Job> jobs_;
  std::vector<Errand*> errands_;
  uint32_t helpers_;
  std::vector<std::thread> threads_;

  // The endpoint's thread alone uses these.
  alignas(kLine) Ticket known_ = 0;  // All up to it have finished.
  Ticket seen_claimed_ = 0;
  size_t bytes_alone_ = 0;  // Of work that found the helpers asleep,
  Time alone_since_;        // since then.
  uint64_t supervised_ = 0;
  uint32_t turns_stuck_ = 0;

  alignas(kLine) std::atomic<State> state_ = State::kAsleep;
  alignas(kLine) std::atomic<Ticket> queued_ = 0;
  std::atomic<uint64_t> handed_ = 0;
  alignas(kLine) std::atomic<Ticket> claimed_ = 0;
  alignas(kLine) std::atomic<uint64_t> ran_ = 0;
  std::atomic<bool> is_on_errand_ = false;
  alignas(kLine) std::atomic<uint64_t> copies_made_ = 0;
};

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_CREW_H_
