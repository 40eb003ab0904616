// How many bytes a stream may have in flight, on all its paths together.
//
// The controller moves it by the queues that are measured, which takes round trips. An incast
// overflows a switch sooner than that. So each report says how many connections are sending to that
// receiver, and when that count rises, the window falls at once to its share.
//
// In a large incast even one datagram from each sender overfills the queue. So a window can be a
// fraction of a datagram: one that overshoots it is followed, once it has arrived, by a pause that
// makes the average right.

#ifndef MPRUD_CORE_CONGESTION_WINDOW_H_
#define MPRUD_CORE_CONGESTION_WINDOW_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include "core/base/prefetch.h"
#include "core/base/units.h"
#include "core/congestion/controller.h"
#include "core/congestion/pacer.h"

namespace mprud {

class Window {
 public:
  Window(const ControllerSetting& setting, std::unique_ptr<Controller> controller);

  double bytes() const { return bytes_; }
  uint32_t senders() const { return senders_; }

  bool WasFull(Time before, Duration within) const {
    return full_at_ + within >= before && full_at_ != kAtOnce;
  }
  bool is_paced() const { return pacer_.is_on(); }

  // Bytes that may be added to `in_flight`. The last datagram may overshoot.
  double Room(uint64_t in_flight, Time now) const {
    const double room = std::min(bytes_, first_flight_) - static_cast<double>(in_flight);
    if (now < paced_until_) return room - setting_.datagram_bytes + 1;
    return pacer_.is_on() ? std::min(room, pacer_.Room(in_flight, now)) : room;
  }
  // After all that may leave has left. Returns when a pause ends.
  Time EndTurn(uint64_t in_flight, Time now) {
    if (paced_until_ > now) return paced_until_;
    return pacer_.is_on() ? pacer_.EndTurn(static_cast<double>(in_flight) < bytes_, now) : kNever;
  }

  void OnSent(uint32_t bytes, uint64_t in_flight, Time now) {
    if (static_cast<double>(in_flight) >= 0.75 * bytes_) full_at_ = now;
    overshoot_ = static_cast<double>(in_flight) - bytes_;
    if (pacer_.is_on()) pacer_.OnSent(bytes, in_flight - bytes, now);
  }
  void OnArrival(uint64_t in_flight, Duration round_trip, Time now) {
    first_flight_ = kNoLimit;
    if (overshoot_ > 0 && bytes_ < kLeastUnpaced * setting_.datagram_bytes) {
      Pace(in_flight, round_trip, now);
    }
  }

  // Sizes the first window by what fills the local ports. Zero if that is unknown.
  void Start(uint32_t datagrams_in_round_trip);
  // For a long path, its round trip; otherwise zero.
  void SpreadOver(Duration round_trip) {
    spread_over_ = round_trip;
    Set(bytes_);
  }

  // The path has turned out to hold so many bytes.
  void OnCapacity(double bytes);

  void LimitFirstFlight(uint32_t datagrams) {
    first_flight_ = std::max(datagrams, 1U) * setting_.datagram_bytes;
  }
  void OnSenders(uint32_t senders, uint32_t here);

  // Fills in the fields that the window knows. The round began at `since`.
  void OnFeedback(Feedback feedback, Time since);
  void OnMoreRoom() { controller_->OnMoreRoom(); }

  void Prefetch() const { PrefetchObject(controller_.get()); }

 private:
  static constexpr double kNoLimit = 1e18;
  static constexpr double kLeastUnpaced = 4;  // Datagrams.

  void Pace(uint64_t in_flight, Duration round_trip, Time now);
  void Set(double bytes);

  ControllerSetting setting_;
  std::unique_ptr<Controller> controller_;
  double bytes_;
  Pacer pacer_;
  Duration spread_over_{};
  bool was_measured_ = false;       // Since the last feedback.
  double first_flight_ = kNoLimit;  // Holds until something arrives.
  double link_bytes_;               // Keeps the local ports busy, with some to spare.
  double crowd_ = 1;                // The most senders of late.
  uint32_t senders_ = 1;
  Time paced_until_ = kAtOnce;
  double pace_ns_ = 0;  // The round trip, smoothed more than a queue swings.
  Duration least_round_trip_{};
  uint32_t cut_pauses_ = 0;
  double overshoot_ = 0;  // Of the latest send.
  Time full_at_ = kAtOnce;
};

}  // namespace mprud

#endif  // MPRUD_CORE_CONGESTION_WINDOW_H_
