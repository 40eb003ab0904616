// Protection domains and memory regions.
//
// MPRUD's key of a region is its domain's random number and then its rkey. A peer learns that
// number from the queue pair that it is connected to, so it reaches no other domain's regions.

#ifndef MPRUD_TOOLS_ADAPTERS_VERBS_MEMORY_H_
#define MPRUD_TOOLS_ADAPTERS_VERBS_MEMORY_H_

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <unordered_map>

#include "core/api/mprud/mprud.h"

namespace mprud::preload {

struct Domain : ibv_pd {
  uint32_t secret = 0;  // Never zero.
  uint32_t users = 0;   // Regions and queue pairs.
};

struct Region : ibv_mr {
  mprud_region* registered = nullptr;
  uint64_t iova = 0;
  bool writable = false;
};

constexpr uint64_t KeyOf(uint32_t secret, uint32_t rkey) { return uint64_t{secret} << 32 | rkey; }

class Memory {
 public:
  explicit Memory(mprud_endpoint* endpoint) : endpoint_(endpoint) {}

  Domain* NewDomain(ibv_context* context);

  // Null, with errno, if it is refused.
  Region* Register(Domain& domain, void* data, size_t length, uint64_t iova, uint32_t access);

  // No operation may still use it. Returns an errno.
  int Deregister(Region& region);
  void DeregisterAll(const ibv_context* context);

  // Nothing unless the entry lies in a region of the domain that allows this use.
  std::optional<mprud_buffer> Find(const ibv_pd* domain, const ibv_sge& entry, bool writes) const;

 private:
  uint32_t Draw();

  mprud_endpoint* endpoint_;
  std::unordered_map<uint32_t, std::unique_ptr<Region>> regions_;
  std::random_device random_;
};

}  // namespace mprud::preload

#endif  // MPRUD_TOOLS_ADAPTERS_VERBS_MEMORY_H_
