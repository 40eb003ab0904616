// What travels between a caller and the router: an operation on its way in, and an event on its
// way out. One side has it at a time.

#ifndef MPRUD_FRONTENDS_C_ENTRY_H_
#define MPRUD_FRONTENDS_C_ENTRY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/verbs/device.h"
#include "frontends/include/mprud/mprud.h"

namespace mprud::library {

class Instance;
class Queue;

struct Region {
  Instance* owner = nullptr;
  std::unique_ptr<verbs::MemoryRegion> memory;
  uint64_t key = 0;
  bool writable = false;
  uint32_t uses = 0;  // By open operations. The router's.
};

inline Region* RegionOf(mprud_region* region) { return reinterpret_cast<Region*>(region); }

inline std::span<const mprud_buffer> BuffersOf(const mprud_operation& operation) {
  if (operation.part_count > 0) return {operation.parts, operation.part_count};
  return {&operation.buffer, operation.buffer.length > 0 ? size_t{1} : 0};
}

// Its share of max_operations. The core has two of its own for each.
inline uint32_t CostOf(const mprud_operation& operation) {
  return operation.part_count > 2 ? (operation.part_count + 1) / 2 : 1;
}

struct Entry {
  bool is_operation() const { return event.kind < MPRUD_CONNECT_REQUEST; }
  bool is_silent() const { return (operation.flags & MPRUD_QUIET) != 0 && event.status == 0; }

  Entry* next = nullptr;
  Queue* queue = nullptr;
  mprud_operation operation{};
  mprud_event event{};
  bool is_late = false;  // It came after its connection had gone.

  Entry* older = nullptr;  // Among the open operations.
  Entry* newer = nullptr;

  // Made at the entry's first gathering send, and kept.
  std::unique_ptr<std::array<mprud_buffer, MPRUD_MAX_PARTS>> parts;
  std::vector<std::byte> private_data;
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_ENTRY_H_
