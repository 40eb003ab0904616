// Registered buffers of the library's own: for the bytes of an injected operation, and for a
// receive with several parts, which the core takes in one piece.
//
// Registering is slow, and a device has only so many regions. So buffers of one size are cut from
// slabs, each as large as all before it, and a slab is registered once.

#ifndef MPRUD_FRONTENDS_C_STAGING_H_
#define MPRUD_FRONTENDS_C_STAGING_H_

#include <array>
#include <cstddef>
#include <list>
#include <memory>
#include <vector>

#include "core/base/result.h"
#include "core/verbs/device.h"

namespace mprud::library {

class StagingPool {
 private:
  struct Slab {
    std::unique_ptr<std::byte[]> bytes;
    std::unique_ptr<verbs::MemoryRegion> memory;  // Null if its buffers are too small to need it.
    size_t capacity = 0;                          // Of each buffer.
    size_t count = 0;
    std::vector<std::byte*> spare;  // With room for all.
  };

 public:
  struct Buffer {
    explicit operator bool() const { return bytes != nullptr; }

    std::byte* bytes = nullptr;
    size_t length = 0;
    const verbs::MemoryRegion* memory = nullptr;
    std::list<Slab>::iterator slab;
  };

  explicit StagingPool(verbs::Device& device) : device_(device) {}

  // Throws if there is no memory for it.
  Result<Buffer> Take(size_t length);

  // Leaves `buffer` empty. It needs no memory.
  void Return(Buffer& buffer);

 private:
  struct Shelf {
    std::list<Slab> slabs;  // Those with a spare buffer come first.
    size_t count = 0;       // Of buffers.
  };

  Status Grow(Shelf& shelf, size_t capacity);

  verbs::Device& device_;
  std::array<Shelf, 64> shelves_;  // By the logarithm of their buffers' capacity.
  size_t idle_bytes_ = 0;          // In slabs that nobody uses.
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_STAGING_H_
