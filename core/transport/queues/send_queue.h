// One sending queue pair.
//
// A doorbell and a completion for each datagram would cost more than the datagram. So requests are
// staged during a turn and posted as one burst, of which only the last is signalled. Their headers
// lie in a ring of registered bytes until that burst completes.

#ifndef MPRUD_CORE_TRANSPORT_QUEUES_SEND_QUEUE_H_
#define MPRUD_CORE_TRANSPORT_QUEUES_SEND_QUEUE_H_

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/base/ring.h"
#include "core/placement/copier.h"
#include "core/placement/stage.h"
#include "core/verbs/device.h"

namespace mprud {

class SendQueue {
 public:
  static constexpr uint32_t kMaxDepth = 4096;

  // What the queues of one transmitter have in common.
  struct Shared {
    Copier& copier;
    uint64_t epoch = 1;  // Stamped on each burst; grows with every turn of the loop.
    std::vector<SendQueue*> staged;
  };

  static size_t HeaderBytes(uint32_t depth, uint32_t mtu) {
    return std::max(size_t{depth} * kHeaderUnit, kLongestReport) + 4 * size_t{mtu};
  }

  SendQueue(std::unique_ptr<verbs::QueuePair> queue_pair, uint32_t index, uint32_t depth,
            std::span<std::byte> headers, uint32_t header_key, Shared& shared);

  static uint32_t IndexOf(const verbs::Completion& completion) {
    return static_cast<uint32_t>(completion.id);
  }

  // Requests that data may add. The rest of the queue is kept for control datagrams.
  uint32_t room() const {
    const uint32_t taken = unfinished() + reserve_;
    return taken < depth_ && accepting() ? depth_ - taken : 0;
  }
  bool HasRoomForControl(size_t bytes) const {
    return unfinished() < depth_ && accepting() && HasHeaderRoom(bytes);
  }
  uint32_t unfinished() const { return static_cast<uint32_t>(posted_ - completed_); }
  bool is_idle() const { return bursts_.empty(); }
  // Whether it holds just one, which is still to be posted.
  bool has_lone_request() const { return staged_ == 1 && unfinished() == 1; }
  bool HasHeaderRoom(size_t bytes) const {
    // An allocation never straddles the end of the ring, which may waste as much again.
    return header_head_ - header_tail_ + 2 * bytes <= headers_.size();
  }

  // Up to `count` requests to fill in, at least one. The caller has checked for room, and leaves
  // `id` and `signalled` alone.
  std::span<verbs::SendRequest> Stage(uint32_t count) {
    if (staged_ == kBurst) Post(/*has_sequel=*/true);
    if (!listed_) {
      listed_ = true;
      shared_.staged.push_back(this);
    }
    count = std::min(count, kBurst - staged_);
    const std::span<verbs::SendRequest> requests(&burst_[staged_], count);
    staged_ += count;
    posted_ += count;
    return requests;
  }

  // Registered bytes for the request staged last.
  std::span<std::byte> AllocateHeader(size_t bytes) {
    if (header_offset_ + bytes > headers_.size()) {
      header_head_ += headers_.size() - header_offset_;
      header_offset_ = 0;
    }
    const std::span<std::byte> header = headers_.subspan(header_offset_, bytes);
    header_offset_ += bytes;
    header_head_ += bytes;
    return header;
  }

  // Gives back the end of the latest allocation.
  void TrimHeader(size_t bytes) {
    header_offset_ -= bytes;
    header_head_ -= bytes;
  }

  uint32_t header_key() const { return header_key_; }

  Status OpenStage(verbs::Device& device, uint32_t mtu) { return stage_.Open(device, depth_, mtu); }

  void Flush(bool has_sequel) {
    listed_ = false;
    if (staged_ > 0) Post(has_sequel);
  }

  void OnCompletion(const verbs::Completion& completion);

  // Whether the device is done with all that was staged up to that epoch.
  bool HasPassed(uint64_t epoch) const {
    if (!bursts_.empty()) return bursts_.front().epoch > epoch;
    return staged_ == 0 || shared_.epoch > epoch;
  }

  // A send on a port that is down can break the queue pair, so none is taken.
  void set_port_up(bool up) { port_up_ = up; }

  bool broken() const { return broken_; }

  // Slow. Drops all that is queued, as the network might have.
  void Reset();

 private:
  static constexpr uint32_t kBurst = 64;
  static constexpr uint32_t kMaxBursts = 256;
  static constexpr size_t kHeaderUnit = 32;
  static constexpr size_t kLongestReport = 16384;

  struct Burst {
    uint64_t posted_end;
    uint64_t header_end;
    uint64_t epoch;
  };

  bool accepting() const {
    return port_up_ && !broken_ && bursts_.size() < kMaxBursts - kMaxDepth / kBurst - 2;
  }
  void Post(bool has_sequel);

  mprud::Stage stage_;  // Outlives the requests that name it.
  std::unique_ptr<verbs::QueuePair> queue_pair_;
  Shared& shared_;
  std::span<std::byte> headers_;
  uint64_t id_;  // The index, and above it the number of resets.
  uint32_t header_key_;
  uint32_t depth_;
  uint32_t reserve_;
  uint32_t staged_ = 0;
  bool listed_ = false;
  bool port_up_ = true;
  bool broken_ = false;
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  uint64_t header_head_ = 0;
  uint64_t header_tail_ = 0;
  size_t header_offset_ = 0;
  std::array<verbs::SendRequest, kBurst> burst_{};
  Ring<Burst, kMaxBursts> bursts_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_QUEUES_SEND_QUEUE_H_
