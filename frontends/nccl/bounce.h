// Receives whose buffer a GPU reads while they are under way.
//
// With the protocols LL and LL128, a GPU takes data for valid as soon as it sees the flag beside
// it, and every flag of a message is the same. MPRUD lets a chunk rest in the place of another for
// a while, which would pass for valid. So such a message lands in a bounce buffer, and is copied
// once it is whole, in an order that never shows a flag before its data.

#ifndef MPRUD_FRONTENDS_NCCL_BOUNCE_H_
#define MPRUD_FRONTENDS_NCCL_BOUNCE_H_

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <mprud/mprud.hpp>
#include <mutex>
#include <span>
#include <vector>

namespace mprud::nccl {

struct BounceBuffer {
  BounceBuffer(const v1::Endpoint& endpoint, size_t bytes);

  size_t size;
  std::unique_ptr<std::byte, void (*)(void*)> memory;
  v1::Region region;
};

// Keeps as many as have been in use at once. Any thread may call it.
class BouncePool {
 public:
  explicit BouncePool(const v1::Endpoint& endpoint) : endpoint_(endpoint) {}

  std::unique_ptr<BounceBuffer> Take(size_t least_bytes);
  void Give(std::unique_ptr<BounceBuffer> buffer);

 private:
  const v1::Endpoint& endpoint_;
  std::mutex mutex_;
  std::array<std::vector<std::unique_ptr<BounceBuffer>>, 64> spare_;  // By the size's logarithm.
};

// `message` is in a bounce buffer.
void PublishToHost(std::span<const std::byte> message, std::byte* to);

// `copy` is as mprud_gpu_copy(), and may write its aligned words in any order.
using GpuCopy = std::function<mprud_status(void* to, const void* from, size_t bytes)>;
mprud_status PublishToGpu(std::span<std::byte> message, std::byte* to, const GpuCopy& copy);

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_BOUNCE_H_
