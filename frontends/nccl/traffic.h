// The sends, or the receives, of all comms of one endpoint. Any thread may call it.

#ifndef MPRUD_FRONTENDS_NCCL_TRAFFIC_H_
#define MPRUD_FRONTENDS_NCCL_TRAFFIC_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mprud/mprud.hpp>
#include <mutex>

namespace mprud::nccl {

// How an operation has ended. Whichever thread finds the event fills it in.
struct Ending {
  std::atomic<bool> has_come = false;
  int status = MPRUD_OK;
  uint64_t length = 0;
};

class Traffic {
 public:
  static constexpr uint32_t kMostOperations = 16384;

  explicit Traffic(const v1::Endpoint& endpoint) : queue_(endpoint, kMostOperations) {}

  // False if there is no room yet. Otherwise `ending` must last until it has come.
  bool TryPost(v1::Operation operation, Ending& ending);

  // It never waits, not even for another thread.
  bool HasCome(const Ending& ending);

  // For an operation that is about to end.
  void Await(const Ending& ending);

 private:
  void Collect(std::chrono::microseconds timeout);

  std::mutex mutex_;
  v1::Queue queue_;
};

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_TRAFFIC_H_
