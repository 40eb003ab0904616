// A descriptor that is readable from Ring() until Clear(), for programs to wait on.
//
// It is a socket, since peeking at one obeys what a program expects of a read: O_NONBLOCK,
// SA_RESTART and thread cancellation.

#ifndef MPRUD_FRONTENDS_VERBS_BELL_H_
#define MPRUD_FRONTENDS_VERBS_BELL_H_

#include <array>

namespace mprud::preload {

class Bell {
 public:
  Bell();
  ~Bell() { Close(); }

  Bell(const Bell&) = delete;
  Bell& operator=(const Bell&) = delete;

  // Negative, with errno and said, if it could not be made.
  int descriptor() const { return ends_[0]; }

  // The caller keeps these two from running at once.
  void Ring();
  void Clear();

  // It does nothing to the copies that another process holds.
  void Close();

  // False, with errno, if it would block, was interrupted, or was closed meanwhile.
  bool Await() const;

 private:
  std::array<int, 2> ends_{-1, -1};
  bool ringing_ = false;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_BELL_H_
