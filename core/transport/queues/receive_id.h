// The id of a receive work request: which queue pair it was posted on, in which of that queue
// pair's lives. A completion from before a reset is thus known for what it is.

#ifndef MPRUD_CORE_TRANSPORT_QUEUES_RECEIVE_ID_H_
#define MPRUD_CORE_TRANSPORT_QUEUES_RECEIVE_ID_H_

#include <cstdint>

namespace mprud {

class ReceiveId {
 public:
  explicit constexpr ReceiveId(uint64_t value) : value_(value) {}

  static constexpr ReceiveId OfLane(uint32_t lane) { return ReceiveId(lane); }
  static constexpr ReceiveId OfSharedQueue(uint32_t port) { return ReceiveId(kShared | port); }

  constexpr uint64_t value() const { return value_; }
  constexpr bool is_shared() const { return (value_ & kShared) != 0; }
  constexpr uint32_t index() const { return static_cast<uint32_t>(value_ & (kShared - 1)); }
  constexpr ReceiveId NextLife() const { return ReceiveId(value_ + (uint64_t{1} << 32)); }

 private:
  static constexpr uint64_t kShared = uint64_t{1} << 31;

  uint64_t value_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_QUEUES_RECEIVE_ID_H_
