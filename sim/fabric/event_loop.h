// ns-3's simulator, for the life of one fabric. Events are pooled, and those of one instant run
// in the order scheduled. Destroying the loop destroys every ns-3 node and channel.

#ifndef MPRUD_SIM_FABRIC_EVENT_LOOP_H_
#define MPRUD_SIM_FABRIC_EVENT_LOOP_H_

#include <cstdint>
#include <functional>
#include <memory_resource>
#include <vector>

#include "core/base/units.h"
#include "sim/fabric/fabric.h"
#include "sim/fabric/packet.h"
#include "sim/fabric/picoseconds.h"
#include "sim/nic/clock.h"

namespace mprud::sim {

class Port;

class EventLoop final : public Clock {
 public:
  // Whether an event that is still to come keeps Run() from ending as idle.
  enum class Weight : uint8_t { kWork, kBackground };

  // No other loop may exist.
  EventLoop();
  ~EventLoop() override;

  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  static bool Exists();

  Picoseconds exact_now() const { return now_; }
  Time now() const override { return Time(ToDuration(now_)); }

  // A time that has passed means now, and kForever means never.
  void At(Picoseconds time, std::function<void()> callback, Weight weight = Weight::kWork);
  // The same, but quicker if the callback then handles that port and packet. Either may be null.
  void At(Picoseconds time, const Port* port, const Packet* packet, std::function<void()> callback);

  RunEnd Run(Picoseconds limit);
  // From a callback: Run() returns `end` when that callback has.
  void End(RunEnd end);

  // Moves the clock, and every waiting event with it, on to a whole nanosecond.
  void RoundClockUp();

 private:
  class Event;

  void Fire(Event& event);

  std::pmr::monotonic_buffer_resource memory_;  // Keeps the events on few pages.
  std::vector<Event*> events_;
  std::vector<Event*> free_;
  uint64_t waiting_work_ = 0;
  Picoseconds now_{};
  Picoseconds lead_{};  // Of our clock over ns-3's.
  RunEnd end_ = RunEnd::kIdle;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_FABRIC_EVENT_LOOP_H_
