// Keeps the program's signals from the threads that a library starts.

#ifndef MPRUD_BACKENDS_OS_SIGNALS_H_
#define MPRUD_BACKENDS_OS_SIGNALS_H_

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace mprud::os {

// A thread that is started meanwhile inherits the mask.
class SignalBlock {
 public:
  SignalBlock() {
    sigset_t all;
    sigfillset(&all);
    // A fault that is blocked kills the process without running its handler.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
      sigdelset(&all, fault);
    }
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalBlock() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  SignalBlock(const SignalBlock&) = delete;
  SignalBlock& operator=(const SignalBlock&) = delete;

 private:
  sigset_t before_{};
};

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_SIGNALS_H_
