// A CUDA driver with no GPU behind it, as harsh as a real one may be.
//
// The processor faults on its GPUs' memory. A copy with pinned memory happens only when its stream
// is waited for. Kernels of an older GPU see what a NIC has written only after a flush.

#ifndef MPRUD_TESTS_SUPPORT_CUDA_MOCK_H_
#define MPRUD_TESTS_SUPPORT_CUDA_MOCK_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace mprud::mock_cuda {

enum class Model : uint8_t {
  kOlder,        // It gives dma-bufs, and needs the flush.
  kNewer,        // It does neither.
  kUnflushable,  // It needs the flush, and its driver has none for it.
};

// Memory of one GPU, which holds these bytes at first.
class Allocation {
 public:
  explicit Allocation(std::span<const std::byte> content, Model gpu = Model::kOlder);
  ~Allocation();

  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  std::span<std::byte> bytes() const { return bytes_; }

  // As a running kernel would see it.
  std::vector<std::byte> Look() const;

 private:
  std::span<std::byte> bytes_;
};

struct Calls {
  int copies = 0;
  int waits = 0;
  int flushes = 0;
};

// Since this was last called.
Calls TakeCalls();

// Whether waits for a stream fail.
void SetBroken(bool is_broken);

bool IsOfGpu(const void* address);

// A NIC's copy, between any two places.
void Dma(void* to, const void* from, size_t bytes);

// The address at which a dma-buf of this driver begins.
uintptr_t StartOf(int dma_buf);

}  // namespace mprud::mock_cuda

#endif  // MPRUD_TESTS_SUPPORT_CUDA_MOCK_H_
