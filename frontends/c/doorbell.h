// Lets one thread sleep on a descriptor until another has news. While the listener is not waiting,
// neither side enters the kernel.

#ifndef MPRUD_FRONTENDS_C_DOORBELL_H_
#define MPRUD_FRONTENDS_C_DOORBELL_H_

#include <sys/eventfd.h>

#include <atomic>
#include <cstdint>
#include <utility>

#include "backends/os/descriptor.h"

namespace mprud::library {

class Doorbell {
 public:
  // Negative, with errno set, if the system had none.
  int descriptor() const { return descriptor_.get(); }

  // Makes the descriptor unreadable until the next Ring(). Look for news once more afterwards.
  void Arm() {
    Disarm();
    // A ring that has been decided on may not have been written yet. It is read next time.
    if (eventfd_t rings = 0; unread_ > 0 && eventfd_read(descriptor(), &rings) == 0) {
      unread_ -= rings;
    }
    was_armed_ = true;
    armed_.store(true);
  }

  // For a listener that is awake, and will look for news itself. It spares two system calls.
  void Disarm() {
    if (std::exchange(was_armed_, false) && !armed_.exchange(false)) ++unread_;
  }

  // After the news has been published.
  void Ring() {
    if (armed_.load() && armed_.exchange(false)) eventfd_write(descriptor(), 1);
  }

 private:
  os::Descriptor descriptor_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<bool> armed_ = false;
  bool was_armed_ = false;
  uint64_t unread_ = 0;
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_DOORBELL_H_
