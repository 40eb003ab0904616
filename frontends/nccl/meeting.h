// How two ranks come by their comms. One listens, and NCCL carries its handle to the other.

#ifndef MPRUD_FRONTENDS_NCCL_MEETING_H_
#define MPRUD_FRONTENDS_NCCL_MEETING_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "frontends/nccl/comm.h"
#include "frontends/nccl/hub.h"

namespace mprud::nccl {

class Listener {
 public:
  // Writes the handle for the connecting side.
  Listener(std::shared_ptr<Hub> hub, void* handle);
  ~Listener();

  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  // Null until a peer has called.
  std::unique_ptr<Comm> Accept();

 private:
  std::shared_ptr<Hub> hub_;
  uint64_t token_ = 0;
};

// The connections that NCCL has asked for and not yet been given. It never takes one back.
class Dialer {
 public:
  // Null until the peer has accepted; NCCL then asks again with the same handle.
  std::unique_ptr<Comm> Connect(const std::shared_ptr<Hub>& hub, const void* handle);

  void GiveUp();

 private:
  struct Attempt {
    std::unique_ptr<Comm> comm;
    std::chrono::steady_clock::time_point warns_at;
  };

  std::mutex mutex_;
  std::map<uint64_t, Attempt> attempts_;  // By the listener's token.
};

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_MEETING_H_
