// The copier of an endpoint that may be given GPUs' memory.
//
// Until a copy touches a GPU it is a Crew. From then on its tickets are those of the GPUs' batches,
// and it copies the host's memory at once.

#ifndef MPRUD_BACKENDS_CUDA_COPIER_H_
#define MPRUD_BACKENDS_CUDA_COPIER_H_

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "backends/cuda/batch.h"
#include "backends/os/crew.h"
#include "backends/os/device.h"
#include "core/base/result.h"
#include "core/verbs/device.h"

namespace mprud::cuda {

class GpuCopier final : public os::Crew {
 public:
  using Crew::Crew;

  struct Registered {
    std::unique_ptr<verbs::MemoryRegion> region;
    Status direct;  // Why the device cannot reach it, if it is staged.
  };

  // Slow. Any thread may call it.
  Result<Registered> Register(os::Device& device, std::span<const std::byte> bytes,
                              verbs::Access access, bool must_stage = false);

  void Copy(Memory to, Memory from, size_t bytes) override;
  void CopyNow(Memory to, Memory from, size_t bytes) override;
  Ticket CopyLater(Memory to, Memory from, size_t bytes, Ticket after) override;
  void Publish(Memory to, Memory from, size_t bytes) override;
  void Flush(Memory landed) override;

 private:
  Ticket Finish(Ticket ticket) override;

  Batch& BatchOf(verbs::Space space);
  Ticket Queue(Memory to, Memory from, size_t bytes, bool may_be_unfilled);

  bool uses_gpus_ = false;
  std::vector<Batch*> used_;
  std::mutex mutex_;  // For making a batch. A region of that GPU shows that it has been made.
  std::array<std::unique_ptr<Batch>, verbs::kMostGpus + 1> batches_;  // By space.
};

}  // namespace mprud::cuda

#endif  // MPRUD_BACKENDS_CUDA_COPIER_H_
