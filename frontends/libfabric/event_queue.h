// An event queue. Connections are hidden, so it tells only of addresses that were inserted, of
// groups that were joined, and of what the program writes to it.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_EVENT_QUEUE_H_
#define MPRUD_FRONTENDS_LIBFABRIC_EVENT_QUEUE_H_

#include <rdma/fi_eq.h>

#include <atomic>
#include <cstddef>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "frontends/libfabric/wait_set.h"

namespace mprud::fabric {

class EventQueue final : public fid_eq, public Watched {
 public:
  using Handle = fid_eq;

  static int Open(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** queue, void* context);

  // With an FI_* code in `error`, it is an error entry.
  void Add(uint32_t kind, const fi_eq_entry& entry, int error = 0);

  void Bind() { ++bindings_; }
  void Unbind() { --bindings_; }

  bool HasNews(uint64_t& seen) override;

 private:
  struct Event {
    uint32_t kind;
    int error;
    std::vector<std::byte> bytes;
  };

  explicit EventQueue(void* context);

  static int Close(fid_t handle);
  static ssize_t Read(fid_eq* queue, uint32_t* kind, void* to, size_t room, uint64_t flags);
  static ssize_t Await(fid_eq* queue, uint32_t* kind, void* to, size_t room, int timeout_ms,
                       uint64_t flags);
  static ssize_t ReadError(fid_eq* queue, fi_eq_err_entry* entry, uint64_t flags);
  static ssize_t Write(fid_eq* queue, uint32_t kind, const void* from, size_t length,
                       uint64_t flags);
  void Push(uint32_t kind, int error, std::span<const std::byte> bytes);

  pid_t process_ = getpid();
  std::atomic<size_t> bindings_ = 0;
  std::mutex mutex_;
  std::deque<Event> events_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_EVENT_QUEUE_H_
