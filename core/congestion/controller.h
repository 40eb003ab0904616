// The congestion controller of one connection: it decides how many bytes may be in flight.
//
// That is all it does. The core measures queues, splits the window among the paths, paces it when
// it is small, and holds it to the receiver's share when senders pile up. docs/congestion.md says
// how to add one.

#ifndef MPRUD_CORE_CONGESTION_CONTROLLER_H_
#define MPRUD_CORE_CONGESTION_CONTROLLER_H_

#include <cstdint>
#include <memory>

#include "core/base/units.h"

namespace mprud {

// What does not change during a connection.
struct ControllerSetting {
  double datagram_bytes = 0;  // A whole chunk, with its headers.
  Duration datagram_time{};   // On the local ports, at a guess if their rate is unknown.
  uint32_t paths = 1;
  double batch_bytes = 0;  // What a device made of software needs queued to work in bulk.
};

// One round trip of one path. Those of all paths together cover a window in each round trip.
struct Feedback {
  Time now;
  double bytes = 0;       // Arrived or lost, and at most the window.
  double lost_bytes = 0;  // Of those.
  double marked = 0;      // The part that had an ECN mark, 0 to 1.
  Duration queue{};       // The least one-way delay, above that of the empty path.
  Duration round_trip{};  // Smoothed.

  // Of the whole connection.
  Duration least_round_trip{};
  double rate = 0;            // What the window allows, in bytes a nanosecond.
  uint32_t senders = 1;       // Connections that share the receiver, or if more, this endpoint.
  uint32_t senders_here = 1;  // Those of this endpoint.
  bool was_full = false;      // The window has held data back lately.
  bool was_measured = false;  // The window has just been set from the rate of a burst.
};

class Controller {
 public:
  Controller() = default;
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;
  virtual ~Controller() = default;

  // Returns the next window, in bytes.
  virtual double Adjust(double window, const Feedback& feedback) = 0;

  // There may be much more room than before: a path has come back, or senders have left.
  virtual void OnMoreRoom() {}
};

using ControllerFactory = std::unique_ptr<Controller> (*)(const ControllerSetting& setting);

// The default, which steers by delay and ECN.
std::unique_ptr<Controller> MakeQueueController(const ControllerSetting& setting);

}  // namespace mprud

#endif  // MPRUD_CORE_CONGESTION_CONTROLLER_H_
