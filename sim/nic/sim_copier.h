// The copier of an endpoint on a simulated NIC. Every byte costs one of the host's cores its time.
//
// It queues what the library's copier would: for other cores, or for a GPU. The bytes of such a
// copy move as late as they may, or for another core now and then as early. So an endpoint that
// fails to wait, or to say what a copy depends on, delivers wrong bytes.

#ifndef MPRUD_SIM_NIC_SIM_COPIER_H_
#define MPRUD_SIM_NIC_SIM_COPIER_H_

#include <cstddef>
#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/base/random.h"
#include "core/placement/copier.h"
#include "sim/nic/datagram.h"
#include "sim/nic/processor.h"

namespace mprud::sim {

struct NicState;

class SimCopier final : public HostCopier {
 public:
  explicit SimCopier(NicState& nic) : nic_(&nic) {}

  void Copy(Memory to, Memory from, size_t bytes) override;
  void CopyNow(Memory to, Memory from, size_t bytes) override;
  Ticket CopyLater(Memory to, Memory from, size_t bytes, Ticket after) override;
  void Publish(Memory to, Memory from, size_t bytes) override;

  // What a payload on a Stage is a copy of, so that checkers see through that.
  struct Original {
    const std::byte* address;
    Label label;
  };
  const Original* OriginalOf(const std::byte* staged) const {
    const auto found = originals_.empty() ? originals_.end() : originals_.find(staged);
    return found != originals_.end() ? &found->second : nullptr;
  }

  // Reports a request that names bytes which a due copy has yet to read or write.
  void CheckPosted(std::span<const std::byte> entry) const;

  Processor::Work CostOf(size_t bytes) const;

  // For a process that has gone.
  void Forget();

 private:
  struct Queued {
    Memory to;
    Memory from;
    size_t bytes;
    bool is_for_stage = false;
    std::vector<std::byte> kept;  // In place of `from`, for the end of a write.
  };

  Ticket Finish(Ticket ticket) override;

  Ticket QueueForGpu(Memory to, Memory from, size_t bytes);
  void Move(Memory to, Memory from, size_t bytes);
  void MoveUpTo(Ticket ticket);

  NicState* nic_;
  Random dice_{0};
  std::deque<Queued> queued_;  // The latest tickets'. Those that have moved early have no bytes.
  std::unordered_map<const std::byte*, Original> originals_;
  bool uses_gpu_ = false;
  uintptr_t joins_at_ = 0;  // Where in the GPU the latest copy for it ended.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_SIM_COPIER_H_
