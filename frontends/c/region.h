// What a mprud_region is.

#ifndef MPRUD_FRONTENDS_C_REGION_H_
#define MPRUD_FRONTENDS_C_REGION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "core/verbs/device.h"
#include "frontends/include/mprud/mprud.h"

namespace mprud::library {

class Instance;

struct Region {
  Instance* owner = nullptr;
  std::shared_ptr<verbs::MemoryRegion> memory;  // Its parts share it.
  std::span<const std::byte> bytes;
  uint64_t key = 0;
  bool writable = false;
  uint32_t uses = 0;  // By open operations. The router's.
};

inline Region* RegionOf(mprud_region* region) { return reinterpret_cast<Region*>(region); }

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_REGION_H_
