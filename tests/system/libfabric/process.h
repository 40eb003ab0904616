// A node in a process of its own, which a test can stop and kill. It takes writes with key 7.

#ifndef MPRUD_TESTS_SYSTEM_LIBFABRIC_PROCESS_H_
#define MPRUD_TESTS_SYSTEM_LIBFABRIC_PROCESS_H_

#include <sys/types.h>

#include "frontends/libfabric/name.h"

namespace mprud::fabric::testing {

class Process {
 public:
  // Make it while there is only one thread.
  Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { Kill(); }

  const Name& name() const { return name_; }

  void Stop() const;
  void Wake() const;

  // Its peers are told nothing.
  void Kill();

 private:
  pid_t id_ = 0;
  Name name_;
};

}  // namespace mprud::fabric::testing

#endif  // MPRUD_TESTS_SYSTEM_LIBFABRIC_PROCESS_H_
