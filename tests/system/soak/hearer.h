// The receives of one side of a conversation, and the region that it offers to the other.

#ifndef MPRUD_TESTS_SYSTEM_SOAK_HEARER_H_
#define MPRUD_TESTS_SYSTEM_SOAK_HEARER_H_

#include <cstdint>
#include <deque>
#include <mprud/mprud.hpp>
#include <vector>

#include "tests/system/soak/plan.h"

namespace soak {

class Hearer {
 public:
  Hearer(const mprud::Endpoint& endpoint, uint64_t seed);

  // Posts receives, and is sometimes late with them.
  void Listen(const mprud::Queue& queue, mprud::Connection connection);
  void OnEvent(const mprud_event& event);
  void OnClosed();

  bool is_done() const { return has_parted_; }

 private:
  static constexpr size_t kDepth = 4;

  void Judge(const mprud_event& event, const Message& message);

  Direction direction_;
  Dice dice_;
  uint64_t ended_ = 0;
  Clock::time_point wakes_at_;
  bool has_parted_ = false;
  bool is_broken_ = false;
  std::deque<Message> open_;
  Buffers buffers_{kDepth};
  std::vector<std::byte> offered_{kLargest};
  mprud::Region region_;
  mprud::Region offered_region_;
};

}  // namespace soak

#endif  // MPRUD_TESTS_SYSTEM_SOAK_HEARER_H_
