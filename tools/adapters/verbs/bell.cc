#include "tools/adapters/verbs/bell.h"

#include <sys/socket.h>
#include <unistd.h>

namespace mprud::preload {

Bell::Bell() {
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends_.data()) != 0) ends_ = {-1, -1};
}

Bell::~Bell() {
  for (const int end : ends_) {
    if (end >= 0) close(end);
  }
}

void Bell::Ring() {
  if (!ringing_) ringing_ = send(ends_[1], "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

void Bell::Clear() {
  char byte = 0;
  if (ringing_) recv(ends_[0], &byte, 1, MSG_DONTWAIT);
  ringing_ = false;
}

bool Bell::Await() const {
  char byte = 0;
  return recv(ends_[0], &byte, 1, MSG_PEEK) == 1;
}

}  // namespace mprud::preload
