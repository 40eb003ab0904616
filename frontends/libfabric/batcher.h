// Decides which of a program's posts wait for the next ones, to leave with them in one system call.
//
// Only a post that closely follows several others to the same peer waits, since more are then
// likely. So a lone message, or a few for each neighbour, are never delayed.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_BATCHER_H_
#define MPRUD_FRONTENDS_LIBFABRIC_BATCHER_H_

#include <rdma/fabric.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace mprud::fabric {

class Batcher {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static constexpr uint32_t kPromptPosts = 4;
  static constexpr std::chrono::microseconds kLongestGap{5};
  static constexpr size_t kBatchBytes = 60 << 10;  // One bundle.

  // Whether enough have gone before this one. Only then do the next two follow, so that a lone post
  // reads no clock.
  bool IsInSeries(fi_addr_t to) {
    if (std::exchange(to_, to) != to) EndSeries();
    if (posts_ < kPromptPosts) ++posts_;
    return posts_ == kPromptPosts;
  }

  bool Holds(size_t bytes, Time now) {
    held_bytes_ += bytes;
    return std::exchange(returned_at_, now) + kLongestGap >= now &&
           held_bytes_ + bytes <= kBatchBytes;
  }

  // One that was not held has left, and all before it.
  void OnLeft(Time now) {
    held_bytes_ = 0;
    returned_at_ = now;
  }

  // The program has done something else.
  void EndSeries() {
    posts_ = 0;
    OnLeft({});
  }

 private:
  fi_addr_t to_ = FI_ADDR_UNSPEC;
  uint32_t posts_ = 0;  // In this series, up to kPromptPosts.
  size_t held_bytes_ = 0;
  Time returned_at_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_BATCHER_H_
