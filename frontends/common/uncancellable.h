// Holds pthread_cancel() off for as long as it lasts.
//
// Programs cancel their polling threads. On a NIC, posting and polling make no system call, so that
// never takes effect inside them. Here they do, and would be left half done.

#ifndef MPRUD_FRONTENDS_COMMON_UNCANCELLABLE_H_
#define MPRUD_FRONTENDS_COMMON_UNCANCELLABLE_H_

#include <pthread.h>

namespace mprud::adapters {

class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace mprud::adapters

#endif  // MPRUD_FRONTENDS_COMMON_UNCANCELLABLE_H_
