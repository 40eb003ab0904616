// One GPU of this process: what it can do, and streams on which to copy. Any thread may use it.
//
// Freeing a stream or pinned memory can wait for running kernels, and those may be waiting for us.
// So a GPU and its streams last as long as the process, and streams are lent out.

#ifndef MPRUD_BACKENDS_CUDA_GPU_H_
#define MPRUD_BACKENDS_CUDA_GPU_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <span>

#include "backends/cuda/driver.h"
#include "backends/os/descriptor.h"
#include "core/base/result.h"
#include "core/verbs/device.h"

namespace mprud::cuda {

Result<int> CountGpus();

// Either place may be a GPU's or the host's.
Status CopyAndWait(void* to, const void* from, size_t bytes);

class Gpu {
 public:
  struct Transfer {
    uintptr_t to;
    uintptr_t from;
    size_t bytes;
  };

  // A stream that waits for no other, with pinned memory of the host's for its copies.
  class Channel {
   public:
    static constexpr size_t kPinnedBytes = 2 << 20;

    Channel() = default;
    Channel(Channel&&) = default;
    Channel& operator=(Channel&&) = delete;
    ~Channel();

    Gpu& gpu() const { return *gpu_; }
    std::byte* pinned() const { return held_.front().pinned; }

    // They run in order. With `flush`, all that NICs have written is first made visible.
    Status Start(std::span<const Transfer> transfers, bool flush) const;
    Status Await() const;

   private:
    friend Gpu;

    struct Parts {
      Stream stream;
      std::byte* pinned;
    };

    Gpu* gpu_ = nullptr;
    std::list<Parts> held_;  // One. Giving it back then needs no memory.
  };

  // The one whose memory all of these bytes are.
  static Result<Gpu*> Holding(std::span<const std::byte> bytes);

  verbs::Space space() const { return space_; }

  // A completion can overtake the bytes that a NIC writes to it.
  bool needs_flush() const { return needs_flush_; }

  // False if NICs must keep out of those bytes, whatever they are able to do.
  bool OpenToNics(std::span<const std::byte> bytes) const;

  // A dma-buf of the pages that hold the bytes. Not valid if there is none to be had.
  os::Descriptor Export(std::span<const std::byte> bytes) const;

  Result<Channel> Lend();

 private:
  class Current;

  Status Open(const Driver& driver, int ordinal);

  const Driver* driver_ = nullptr;
  Context context_ = nullptr;
  verbs::Space space_ = 0;
  bool needs_flush_ = false;
  bool can_flush_ = false;
  bool has_dma_buf_ = false;
  std::mutex mutex_;
  std::list<Channel::Parts> spare_;
};

}  // namespace mprud::cuda

#endif  // MPRUD_BACKENDS_CUDA_GPU_H_
