// How a program sleeps until a queue or counter has news. A wait set has one descriptor for its
// members and the domains that they need driven. One with FI_WAIT_FD has a set to itself.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_WAIT_SET_H_
#define MPRUD_FRONTENDS_LIBFABRIC_WAIT_SET_H_

#include <rdma/fi_domain.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "frontends/libfabric/domain.h"

namespace mprud::fabric {

class Watched;

// Its members are joined, left and tried with no domain's lock held.
class WaitSet : public fid_wait {
 public:
  using Handle = fid_wait;

  static int Open(fid_fabric* fabric, fi_wait_attr* attributes, fid_wait** set);

  // fi_trywait().
  static int TryAll(fid_fabric* fabric, fid_t* handles, int count);

  WaitSet(const WaitSet&) = delete;
  WaitSet& operator=(const WaitSet&) = delete;
  ~WaitSet();

 private:
  friend class Watched;

  WaitSet();

  static int Make(std::unique_ptr<WaitSet>& set);
  static int Close(fid_t handle);
  int Add(Watched& member);
  void Remove(const Watched& member);
  int Control(int command, void* argument) const;
  void Ring();

  // Zero if the program may sleep on the descriptor, and -FI_EAGAIN if there is news.
  int Try();
  int Wait(int timeout_ms);

  pid_t process_ = getpid();
  int epoll_ = -1;
  int bell_ = -1;
  std::mutex bell_mutex_;
  bool has_rung_ = false;
  std::mutex members_mutex_;
  std::vector<Watched*> members_;
};

// A completion queue, counter or event queue.
class Watched {
 public:
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;

  // Null for anything else.
  static Watched* Of(fid_t handle);

  // Under its domain's lock. `seen` is the asker's own note, at first zero.
  virtual bool HasNews(uint64_t& seen) = 0;

  // Both without that lock.
  int Join(fi_wait_obj kind, fid_wait* set);
  void Leave();

  // FI_GETWAIT and FI_GETWAITOBJ.
  static int Control(fid_t handle, int command, void* argument);

 protected:
  // An event queue has no domain.
  explicit Watched(Domain* domain) : driven_(domain) {}
  ~Watched() = default;

  void Ring() {
    if (set_ != nullptr) set_->Ring();
  }

 private:
  friend class WaitSet;

  int Try();

  Domain* driven_;
  int descriptor_ = -1;  // The domain's.
  WaitSet* set_ = nullptr;
  std::unique_ptr<WaitSet> own_set_;
  uint64_t seen_ = 0;
};

// Both are for a domain's children.
template <typename Object>
int CloseWatched(fid_t handle) {
  auto& object = ObjectOf<Object>(handle);
  if (object.domain().is_inherited()) return 0;
  const int error = object.domain().Locked([&] { return object.PrepareToClose(); });
  if (error != 0) return error;
  object.Leave();
  return CloseChild<Object>(handle);
}

template <typename Attributes, typename Make>
int OpenWatched(Domain& domain, const Attributes& attributes, auto** handle, const Make& make) {
  decltype(make()) made = nullptr;
  int error = domain.Locked([&] {
    made = make();
    return 0;
  });
  if (error != 0) return error;
  error = made->Join(attributes.wait_obj, attributes.wait_set);
  if (error == 0) {
    *handle = made;
  } else {
    fi_close(&made->fid);
  }
  return error;
}

// For a wait that cannot sleep in mprud_poll(), which would shut the domain's other threads out.
template <typename Test>
void NapUntil(int timeout_ms, const Test& is_over) {
  using std::chrono::milliseconds;
  const auto start = std::chrono::steady_clock::now();
  while (!is_over()) {
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (timeout_ms >= 0 && waited >= milliseconds(timeout_ms)) return;
    if (waited < milliseconds(1)) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 64, milliseconds(1)));
    }
  }
}

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_WAIT_SET_H_
