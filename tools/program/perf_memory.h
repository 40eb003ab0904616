// How `perf` fits any size and depth into bounded memory: it gives up depth.

#ifndef MPRUD_TOOLS_PROGRAM_PERF_MEMORY_H_
#define MPRUD_TOOLS_PROGRAM_PERF_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/result.h"
#include "tools/program/options.h"

namespace mprud::tool {

// The size of each round, in order.
std::vector<uint64_t> SizesOf(const PerfPlan& plan);

// The bytes to set aside for one direction: at least `least` messages, and at most `available`.
Result<size_t> AreaFor(uint64_t size, uint64_t depth, size_t available, uint64_t least = 1);

// An area cut into at most `depth` buffers, each with room for a message or a note.
class BufferRing {
 public:
  BufferRing(std::span<std::byte> area, uint64_t size, uint64_t depth);

  // The buffers in turn.
  std::span<std::byte> Next() {
    if (next_ == depth_) next_ = 0;
    return area_.subspan(next_++ * stride_, stride_);
  }

  std::span<std::byte> At(uint64_t turn) const {
    return area_.subspan(turn % depth_ * stride_, stride_);
  }

  std::span<std::byte> front() const { return area_.first(stride_); }
  size_t depth() const { return depth_; }
  size_t stride() const { return stride_; }

 private:
  std::span<std::byte> area_;
  size_t stride_;
  size_t depth_;
  size_t next_ = 0;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_PERF_MEMORY_H_
