// The buffers of a copy, which are used in turn. Each is a whole number of MTUs, so that all of it
// lands in place.

#ifndef MPRUD_TOOLS_PROGRAM_BLOCKS_H_
#define MPRUD_TOOLS_PROGRAM_BLOCKS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "tools/program/channel.h"

namespace mprud::tool {

// Empty if it fails, and then the channel has failed.
inline Session::Buffer AllocateOn(Channel& channel, size_t bytes) {
  const Result<Session::Buffer> memory = channel.session().Allocate(bytes, 0);
  if (memory.ok()) return *memory;
  channel.Fail(memory.error());
  return {};
}

class Blocks {
 public:
  static constexpr size_t kBytes = size_t{1} << 20;
  static constexpr size_t kMost = 16;

  explicit Blocks(Channel& channel)
      : size_(kBytes - kBytes % std::max(channel.mtu(), 1U)),
        count_(std::clamp<size_t>(channel.session().memory_left() / size_, 1, kMost)),
        memory_(AllocateOn(channel, count_ * size_)) {}

  std::span<std::byte> operator[](uint64_t block) const {
    return memory_.bytes.subspan(block % count_ * size_, size_);
  }
  size_t count() const { return count_; }
  mprud_region* region() const { return memory_.region; }

 private:
  size_t size_;
  size_t count_;
  Session::Buffer memory_;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_BLOCKS_H_
