// Registered buffers of the adapter's own: for inline data, and for the several entries of a
// write, read or receive, which MPRUD takes in one piece. Registering is slow, so they are reused.

#ifndef MPRUD_TOOLS_ADAPTERS_VERBS_STAGING_H_
#define MPRUD_TOOLS_ADAPTERS_VERBS_STAGING_H_

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "core/api/mprud/mprud.h"

namespace mprud::preload {

class StagingPool {
 private:
  struct Deregister {
    void operator()(mprud_region* region) const { mprud_region_deregister(region); }
  };

 public:
  struct Buffer {
    explicit operator bool() const { return bytes != nullptr; }

    std::unique_ptr<std::byte[]> bytes;
    std::unique_ptr<mprud_region, Deregister> region;
    size_t capacity = 0;
  };

  explicit StagingPool(mprud_endpoint* endpoint) : endpoint_(endpoint) {}

  // Empty, and said, if there is no memory for it.
  Buffer Take(size_t length);

  // Leaves `buffer` empty, as it may already be.
  void Return(Buffer& buffer);

 private:
  mprud_endpoint* endpoint_;
  std::array<std::vector<Buffer>, 64> spare_;  // By the logarithm of their capacity.
  size_t spare_bytes_ = 0;
};

}  // namespace mprud::preload

#endif  // MPRUD_TOOLS_ADAPTERS_VERBS_STAGING_H_
