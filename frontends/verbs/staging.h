// Registered buffers of the adapter's own: for inline data, and for the several entries of a
// write, read or receive, which MPRUD takes in one piece.
//
// Registering is slow, and a device has only so many regions. So buffers of one size are cut from
// slabs, each as large as all before it, and a slab is one region.

#ifndef MPRUD_FRONTENDS_VERBS_STAGING_H_
#define MPRUD_FRONTENDS_VERBS_STAGING_H_

#include <array>
#include <cstddef>
#include <list>
#include <memory>
#include <vector>

#include "frontends/include/mprud/mprud.h"

namespace mprud::preload {

class StagingPool {
 private:
  struct Deregister {
    void operator()(mprud_region* region) const { mprud_region_destroy(region); }
  };

  struct Slab {
    std::unique_ptr<std::byte[]> bytes;
    std::unique_ptr<mprud_region, Deregister> region;
    size_t capacity = 0;  // Of each buffer.
    size_t count = 0;
    std::vector<std::byte*> spare;  // With room for all.
  };

 public:
  struct Buffer {
    explicit operator bool() const { return bytes != nullptr; }
    mprud_region* region() const { return slab->region.get(); }

    std::byte* bytes = nullptr;
    std::list<Slab>::iterator slab;
  };

  explicit StagingPool(mprud_endpoint* endpoint) : endpoint_(endpoint) {}

  // Empty, and said, if it cannot be registered. Throws if there is no memory for it.
  Buffer Take(size_t length);

  // Leaves `buffer` empty, as it may already be. It needs no memory.
  void Return(Buffer& buffer);

 private:
  struct Shelf {
    std::list<Slab> slabs;  // Those with a spare buffer come first.
    size_t count = 0;       // Of buffers.
  };

  bool Grow(Shelf& shelf, size_t capacity, size_t count);

  mprud_endpoint* endpoint_;
  std::array<Shelf, 64> shelves_;  // By the logarithm of their buffers' capacity.
  size_t idle_bytes_ = 0;          // In slabs that nobody uses.
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_STAGING_H_
