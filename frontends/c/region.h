// What a mprud_region is.

#ifndef MPRUD_FRONTENDS_C_REGION_H_
#define MPRUD_FRONTENDS_C_REGION_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "core/base/result.h"
#include "core/placement/memory.h"
#include "core/verbs/device.h"
#include "frontends/c/platform.h"
#include "frontends/include/mprud/mprud.h"

namespace mprud::library {

class Instance;

struct Region {
  bool is_gpus() const { return Memory(nullptr, memory->name()).space() != 0; }
  bool is_staged() const { return Memory(nullptr, memory->name()).is_staged(); }

  Instance* owner = nullptr;
  std::shared_ptr<verbs::MemoryRegion> memory;  // Its parts share it.
  std::span<const std::byte> bytes;
  uint64_t key = 0;
  bool writable = false;
  uint32_t uses = 0;  // By open operations. The router's.
};

inline Region* RegionOf(mprud_region* region) { return reinterpret_cast<Region*>(region); }

// For a copy of which one side is that buffer.
inline Status CopyFor(const mprud_buffer& buffer, void* to, const void* from, size_t bytes) {
  if (bytes == 0) return {};
  if (buffer.region != nullptr && RegionOf(buffer.region)->is_gpus()) {
    return CopyWithGpu(to, from, bytes);
  }
  std::memcpy(to, from, bytes);
  return {};
}

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_REGION_H_
