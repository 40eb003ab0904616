// An endpoint's unfinished copies to, from and within one GPU, which run in order on one stream.
//
// A call of the driver takes microseconds, and so does a wait. So the host's side of each copy goes
// through pinned memory, where neighbours join into one call, and one wait ends them all.

#ifndef MPRUD_BACKENDS_CUDA_BATCH_H_
#define MPRUD_BACKENDS_CUDA_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/cuda/gpu.h"
#include "core/base/result.h"
#include "core/placement/memory.h"

namespace mprud::cuda {

class Batch {
 public:
  static constexpr size_t kLongestCopy = 256 << 10;

  explicit Batch(Gpu::Channel channel);

  bool is_open() const { return is_open_; }
  bool has_room(size_t bytes) const;

  // An earlier copy of the batch may be what fills `from`, if that is said.
  void Add(Memory to, Memory from, size_t bytes, bool may_be_unfilled);

  // The next copy begins only when all before it have ended.
  void Separate() { joinable_ = Way::kWithin; }

  // Before any copy that has not been started. False if this GPU needs none.
  bool AddFlush();

  // Afterwards it is empty, and nothing of it touches any memory. It tells of the first failure.
  Status Finish();

 private:
  enum class Way : uint8_t { kWithin, kUp, kDown };

  // From pinned memory to where the caller wants it.
  struct Landing {
    std::byte* to;
    const std::byte* from;
    size_t bytes;
  };

  const std::byte* FindLanding(Memory place, size_t bytes) const;
  std::byte* TakePinned(size_t bytes);
  void Queue(Way way, const Gpu::Transfer& transfer);
  void Start();

  Gpu::Channel channel_;
  std::vector<Gpu::Transfer> waiting_;
  std::vector<Landing> landings_;
  size_t waiting_bytes_ = 0;
  size_t pinned_bytes_ = 0;
  Way joinable_ = Way::kWithin;  // That of the last in waiting_. Those within never join.
  bool wants_flush_ = false;
  bool has_started_ = false;
  bool is_open_ = false;
  Status status_;
};

}  // namespace mprud::cuda

#endif  // MPRUD_BACKENDS_CUDA_BATCH_H_
