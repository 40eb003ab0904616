#include "frontends/verbs/bell.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "frontends/verbs/say.h"

namespace mprud::preload {

Bell::Bell() {
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends_.data()) == 0) return;
  ends_ = {-1, -1};
  FailWithErrno("cannot make a pair of sockets to wait on");
}

void Bell::Close() {
  for (int& end : ends_) {
    if (end >= 0) close(end);
    end = -1;
  }
}

void Bell::Ring() {
  if (ringing_) return;
  ringing_ = send(ends_[1], "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
  if (!ringing_) FailWithErrno("cannot wake a thread that waits for events");
}

// The program may have read the byte itself.
void Bell::Clear() {
  char byte = 0;
  if (ringing_ && recv(ends_[0], &byte, 1, MSG_DONTWAIT) < 0 && errno != EAGAIN) {
    FailWithErrno("cannot read the descriptor that tells of events");
  }
  ringing_ = false;
}

bool Bell::Await() const {
  char byte = 0;
  const ssize_t count = recv(ends_[0], &byte, 1, MSG_PEEK);
  if (count == 0) errno = EIO;
  return count == 1;
}

}  // namespace mprud::preload
