// A completion queue of the simulated NIC. It never holds more than its depth: a completion that
// does not fit is lost, and reported.

#ifndef MPRUD_SIM_NIC_COMPLETION_QUEUE_H_
#define MPRUD_SIM_NIC_COMPLETION_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "core/verbs/device.h"
#include "sim/nic/fifo.h"
#include "sim/nic/nic_state.h"

namespace mprud::sim {

// The part that queue pairs share, so that destroying the queue before them is harmless.
class CompletionRing {
 public:
  CompletionRing(NicState& nic, uint32_t depth) : nic_(&nic), depth_(depth) {}

  const NicState* nic() const { return nic_; }

  void Add(const verbs::Completion& completion);
  size_t Take(std::span<verbs::Completion> out);

  // Discards what it holds, and all that is added later.
  void Close();

 private:
  NicState* nic_;
  uint32_t depth_;
  Fifo<verbs::Completion> completions_;
  bool overrun_reported_ = false;
  bool closed_ = false;
};

class SimCompletionQueue final : public verbs::CompletionQueue {
 public:
  SimCompletionQueue(NicState& nic, uint32_t depth)
      : nic_(&nic), ring_(std::make_shared<CompletionRing>(nic, depth)) {}
  ~SimCompletionQueue() override;

  size_t Poll(std::span<verbs::Completion> out) override { return ring_->Take(out); }

  const std::shared_ptr<CompletionRing>& ring() const { return ring_; }

 private:
  NicState* nic_;
  std::shared_ptr<CompletionRing> ring_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_COMPLETION_QUEUE_H_
