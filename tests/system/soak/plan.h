// What both ends of a conversation know from its seed alone, so that each can judge the other.

#ifndef MPRUD_TESTS_SYSTEM_SOAK_PLAN_H_
#define MPRUD_TESTS_SYSTEM_SOAK_PLAN_H_

#include <fmt/core.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "sim/measure/content.h"

namespace soak {

using Clock = std::chrono::steady_clock;

inline constexpr size_t kLargest = 256 << 10;  // A message, and the region that a side offers.
inline constexpr uint32_t kFarewell = 0;       // The immediate of a side's last message.

template <typename... Arguments>
void Demand(bool holds, fmt::format_string<Arguments...> otherwise, Arguments&&... arguments) {
  if (holds) return;
  throw std::runtime_error(fmt::format(otherwise, std::forward<Arguments>(arguments)...));
}

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t Any() { return engine_(); }
  uint64_t Below(uint64_t limit) { return engine_() % limit; }
  bool OneIn(uint64_t times) { return Below(times) == 0; }

  // Up to `most`, with small and large values alike.
  uint64_t Scale(uint64_t most) { return Below((most >> Below(14)) + 1); }

  // Now and then long enough for the connection to be packed.
  Clock::time_point Nap() { return Clock::now() + std::chrono::milliseconds(Scale(3000)); }

 private:
  std::mt19937_64 engine_;
};

// An operation that takes one of the peer's receives.
struct Message {
  static Message Draw(Dice& dice) {
    Message message{.is_write = dice.OneIn(4), .size = dice.Scale(kLargest)};
    message.room = dice.OneIn(20) ? dice.Scale(kLargest) : kLargest;
    message.immediate = static_cast<uint32_t>(dice.Any()) | 1;
    return message;
  }

  bool is_truncated() const { return !is_write && size > room; }

  bool is_write = false;
  size_t size = 0;
  size_t room = 0;  // Of the receive.
  uint32_t immediate = 0;
};

// One direction of a conversation.
struct Direction {
  explicit Direction(uint64_t seed)
      : messages(seed), key(seed | 1), content(static_cast<uint32_t>(seed), {kLargest}, 0) {}

  Dice messages;
  uint64_t key;  // Of the region at the far end.
  mprud::Pattern content;
};

// Buffers that hold poison whenever no operation has them, which shows a late or stray write.
class Buffers {
 public:
  explicit Buffers(size_t count) : bytes_(count * kLargest, mprud::kPoison), count_(count) {}

  std::span<std::byte> all() { return bytes_; }
  std::span<std::byte> Of(uint64_t number) {
    return all().subspan(number % count_ * kLargest, kLargest);
  }

  static void DemandPoison(std::span<const std::byte> bytes) {
    static const std::vector<std::byte> untouched(kLargest, mprud::kPoison);
    Demand(std::memcmp(bytes.data(), untouched.data(), bytes.size()) == 0,
           "a buffer was written to where no operation had it");
  }

 private:
  std::vector<std::byte> bytes_;
  size_t count_;
};

}  // namespace soak

#endif  // MPRUD_TESTS_SYSTEM_SOAK_PLAN_H_
