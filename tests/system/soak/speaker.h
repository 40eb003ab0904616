// The requests of one side of a conversation. It keeps a model of the peer's region, and so knows
// how each must end.

#ifndef MPRUD_TESTS_SYSTEM_SOAK_SPEAKER_H_
#define MPRUD_TESTS_SYSTEM_SOAK_SPEAKER_H_

#include <cstdint>
#include <deque>
#include <mprud/mprud.hpp>
#include <span>
#include <vector>

#include "tests/system/soak/plan.h"

namespace soak {

// Whether the operation failed because its connection did.
inline bool IsBreak(const mprud_event& event) {
  return event.status == MPRUD_ERR_TIMEOUT || event.status == MPRUD_ERR_RESET ||
         event.status == MPRUD_ERR_CANCELLED || event.status == MPRUD_ERR_NOT_CONNECTED ||
         event.status == MPRUD_ERR_REJECTED;
}

class Speaker {
 public:
  Speaker(const mprud::Endpoint& endpoint, uint64_t seed);

  // Posts what fits. It ends by reading the whole region back, and with a farewell.
  void Speak(const mprud::Queue& queue, mprud::Connection connection);
  void CutShort() { left_ = 0; }
  void OnEvent(const mprud_event& event);
  void OnClosed();

  bool has_said_all() const { return left_ == 0; }
  bool is_done() const { return has_parted_ && open_.empty() && !is_broken_; }

 private:
  static constexpr size_t kDepth = 8;

  struct Request {
    uint64_t number = 0;
    std::span<std::byte> buffer;
    mprud::Operation operation{};
    mprud_status status = MPRUD_OK;
    std::vector<std::byte> found;  // By a read or an atomic.
  };

  Request& Begin(size_t size);
  void DrawMessage();
  void DrawWrite(size_t size);
  void DrawRead(size_t size);
  void DrawAtomic();
  void DrawRefusal();
  void Post(const mprud::Queue& queue, mprud::Connection connection, bool may_be_quiet);
  void Retire();

  Direction direction_;
  Dice dice_;
  uint64_t left_;
  uint64_t posted_ = 0;
  uint64_t messages_ = 0;
  Clock::time_point wakes_at_;
  bool has_parted_ = false;
  bool is_broken_ = false;
  std::deque<Request> open_;
  std::vector<std::byte> model_{kLargest};
  Buffers buffers_{kDepth};
  mprud::Region region_;
};

}  // namespace soak

#endif  // MPRUD_TESTS_SYSTEM_SOAK_SPEAKER_H_
