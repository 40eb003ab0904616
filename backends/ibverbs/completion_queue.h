// A completion queue over one hardware queue, or a few, on each NIC. Every hardware completion goes
// to its queue pair, which says what the caller is to see. What cannot be handed out at once waits
// in a backlog, which is always older than anything still in the hardware.

#ifndef MPRUD_BACKENDS_IBVERBS_COMPLETION_QUEUE_H_
#define MPRUD_BACKENDS_IBVERBS_COMPLETION_QUEUE_H_

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backends/ibverbs/log.h"
#include "backends/ibverbs/nic.h"
#include "backends/ibverbs/owned.h"
#include "backends/ibverbs/poster.h"
#include "core/base/result.h"
#include "core/verbs/device.h"

namespace mprud::ibverbs {

class CompletionQueue;
class QueuePair;

// The queues of one device.
struct Queues {
  // Slow. Stops the queue pairs that have met an error, and flushes their requests.
  void StopFailed();
  void FailRefused();

  std::vector<CompletionQueue*> completion_queues;
  std::vector<QueuePair*> queue_pairs;  // By the index in their requests' ids; with gaps.
  Poster poster;
  bool any_failed = false;
  bool any_too_long = false;  // A NIC has failed a send for its length.
};

class CompletionQueue final : public verbs::CompletionQueue {
 public:
  struct Part {
    Nic* nic = nullptr;
    Owned<ibv_cq> queue;  // Null if the NIC was dead.

    // How many requests may be posted, and how many more. It matters only if the NIC's queue is
    // shallower than was asked for: to refuse a request is a loss, but an overrun would end the
    // NIC.
    size_t depth = SIZE_MAX / 2;
    size_t room = depth;
    size_t load = 0;  // How many its queue pairs could hold.
  };

  static Result<std::unique_ptr<verbs::CompletionQueue>> Create(
      Queues& queues, std::span<const std::shared_ptr<Nic>> nics, uint32_t depth);

  CompletionQueue(Queues& queues, std::vector<Part> parts, uint32_t depth);
  ~CompletionQueue() override;

  size_t Poll(std::span<verbs::Completion> out) override;

  // Asks for an event at the next completion. False if there is one already.
  bool Arm();

  // For a queue pair that holds so many requests. It takes them off the load when it goes.
  Part& Join(const Nic& nic, size_t requests);

  void Push(const verbs::Completion& completion) {
    if (!out_.empty()) [[likely]] {
      out_.front() = completion;
      out_ = out_.subspan(1);
    } else if (backlog_.room() > 0) {
      backlog_.Push(completion);
    }
  }

  // Moves all that the hardware holds to the backlog.
  void Drain(Part& part);

 private:
  // Returns whether there may be more.
  bool Read(Part& part, size_t most);
  size_t TakeBacklog(std::span<verbs::Completion> out);

  Queues& queues_;
  std::vector<Part> parts_;  // In the order of their NICs.
  size_t first_part_ = 0;
  std::span<verbs::Completion> out_;  // During a Poll(), what is left of the caller's span.
  Log<verbs::Completion> backlog_;
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_COMPLETION_QUEUE_H_
