// The memory that NCCL has registered with one endpoint. Any thread may call it.
//
// NCCL registers the buffers that its sends and receives share once for each peer. They are pinned
// only the first time.

#ifndef MPRUD_FRONTENDS_NCCL_REGISTRY_H_
#define MPRUD_FRONTENDS_NCCL_REGISTRY_H_

#include <cstddef>
#include <map>
#include <mprud/mprud.hpp>
#include <mutex>
#include <span>
#include <utility>

namespace mprud::nccl {

struct Registration {
  std::span<std::byte> bytes;
  bool is_gpu;
  v1::Region region;
  size_t uses = 0;
};

class Registry {
 public:
  explicit Registry(const v1::Endpoint& endpoint) : endpoint_(endpoint) {}

  // Null for no bytes.
  Registration* Add(std::span<std::byte> bytes, bool is_gpu);

  // After the last use, the connections that have operations on it are aborted.
  void Remove(Registration* registration);

 private:
  const v1::Endpoint& endpoint_;
  std::mutex mutex_;
  std::map<std::pair<std::byte*, size_t>, Registration> registrations_;
};

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_REGISTRY_H_
