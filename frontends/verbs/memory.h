// Protection domains and memory regions.
//
// MPRUD's key of a region is its domain's random number and then its rkey, and the target checks
// the whole key. A peer learns that number from the queue pair that it is connected to, so it
// reaches no other domain's regions.

#ifndef MPRUD_FRONTENDS_VERBS_MEMORY_H_
#define MPRUD_FRONTENDS_VERBS_MEMORY_H_

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <unordered_map>

#include "frontends/include/mprud/mprud.h"

namespace mprud::preload {

struct Domain : ibv_pd {
  uint32_t secret = 0;  // Never zero, and no other domain has it.
  uint32_t users = 0;   // Regions, queues and address handles.
};

struct Region : ibv_mr {
  // How many entries of unfinished work requests name it, by their queue's number.
  using Users = std::map<uint32_t, uint32_t>;

  // Of an entry that lies in it.
  mprud_buffer BufferOf(const ibv_sge& entry) const {
    return {static_cast<std::byte*>(addr) + (entry.addr - iova), entry.length, registered};
  }

  mprud_region* registered = nullptr;
  uint64_t iova = 0;
  bool writable = false;
  bool leaving = false;  // It is being deregistered, and takes no new users.
  Users senders;
  Users receivers;
};

constexpr uint64_t KeyOf(uint32_t secret, uint32_t rkey) { return uint64_t{secret} << 32 | rkey; }

class Memory {
 public:
  explicit Memory(mprud_endpoint* endpoint) : endpoint_(endpoint) {}

  Domain* NewDomain(ibv_context* context);
  void Free(const Domain& domain) { domains_.erase(uint32_t{domain.secret}); }

  // Null, with errno, if it is refused.
  Region* Register(Domain& domain, void* data, size_t length, uint64_t iova, uint32_t access);

  // It has no users.
  void Deregister(Region& region);

  // Its regions and domains.
  void FreeAll(const ibv_context* context);

  // Null unless the entry lies in a region of the domain that allows this use.
  Region* Find(const ibv_pd* domain, const ibv_sge& entry, bool writes);

 private:
  template <typename Object>
  uint32_t DrawFor(const std::unordered_map<uint32_t, Object>& taken);

  mprud_endpoint* endpoint_;
  std::unordered_map<uint32_t, Domain> domains_;
  std::unordered_map<uint32_t, Region> regions_;
  std::random_device random_;
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_MEMORY_H_
