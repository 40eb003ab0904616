// The mock CUDA driver's memory, for ctypes.

#include <algorithm>
#include <cstddef>
#include <list>

#include "tests/support/cuda/mock.h"

namespace {

std::list<mprud::mock_cuda::Allocation> allocations;

}  // namespace

extern "C" void* AllocateOnGpu(const std::byte* content, size_t size) {
  return allocations.emplace_back(std::span(content, size)).bytes().data();
}

extern "C" void LookAtGpu(const void* address, std::byte* to) {
  for (const auto& allocation : allocations) {
    if (allocation.bytes().data() == address) std::ranges::copy(allocation.Look(), to);
  }
}
