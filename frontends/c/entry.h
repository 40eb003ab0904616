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

#include "frontends/c/region.h"
#include "frontends/c/staging.h"
#include "frontends/include/mprud/mprud.h"

namespace mprud::library {

class Queue;

inline std::span<const mprud_buffer> BuffersOf(const mprud_operation& operation) {
  if (operation.part_count > 0) return {operation.parts, operation.part_count};
  return {&operation.buffer, operation.buffer.length > 0 ? size_t{1} : 0};
}

inline uint64_t LengthOf(const mprud_operation& operation) {
  uint64_t length = 0;
  for (const mprud_buffer& buffer : BuffersOf(operation)) length += buffer.length;
  return length;
}

// Whether the core is given a staging buffer in place of the caller's.
inline bool IsStaged(const mprud_operation& operation) {
  return (operation.flags & MPRUD_INJECT) != 0 ||
         (operation.part_count > 1 && operation.kind == MPRUD_RECEIVE);
}

// Its share of max_operations. The core has two of its own for each.
inline uint32_t CostOf(const mprud_operation& operation) {
  if (operation.part_count <= 1 || IsStaged(operation)) return 1;
  return operation.kind == MPRUD_READ ? operation.part_count : (operation.part_count + 1) / 2;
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

  StagingPool::Buffer staged;

  // Made at the entry's first operation with parts, and kept.
  std::unique_ptr<std::array<mprud_buffer, MPRUD_MAX_PARTS>> parts;
  std::vector<std::byte> private_data;
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_ENTRY_H_
