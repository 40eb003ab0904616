// Sleeping until a descriptor has something to read.

#ifndef MPRUD_BACKENDS_OS_SLEEP_H_
#define MPRUD_BACKENDS_OS_SLEEP_H_

#include <poll.h>

#include <span>

#include "backends/os/descriptor.h"
#include "core/base/units.h"

namespace mprud::os {

// Also ends at `until`, and at a signal. Negative descriptors are passed over.
void SleepOn(std::span<const int> descriptors, Time until);
void SleepOnEvents(std::span<pollfd> watched, Time until);

// By default the kernel lets this thread's timers run 50 us late, which is many round trips.
void TightenTimers();

// A descriptor that any thread can make readable.
class Bell {
 public:
  Bell();

  int descriptor() const { return descriptor_.get(); }
  void Ring();
  void Silence();

 private:
  Descriptor descriptor_;
};

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_SLEEP_H_
