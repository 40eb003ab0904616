// Callers of a server that is busy with another client are told to call again, and do.

#ifndef MPRUD_TOOLS_PROGRAM_DOORMAN_H_
#define MPRUD_TOOLS_PROGRAM_DOORMAN_H_

#include <thread>

#include "core/base/result.h"
#include "tools/setup/lobby.h"

namespace mprud::tool {

// Has the lobby to itself, on a thread of its own, for as long as it lives.
class Doorman {
 public:
  explicit Doorman(setup::Lobby& lobby);

 private:
  std::jthread thread_;
};

// A client's side of that.
class Turnstile {
 public:
  // True, after a pause, if the error is a doorman's word. Only for a server that has proved the
  // key, since a false one could try a guess at every call.
  bool AwaitTurn(const Error& error);

 private:
  bool noted_ = false;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_DOORMAN_H_
