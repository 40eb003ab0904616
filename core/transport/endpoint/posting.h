// Checks what the caller posts, and makes operations of it. Either all of it is taken or none.

#ifndef MPRUD_CORE_TRANSPORT_ENDPOINT_POSTING_H_
#define MPRUD_CORE_TRANSPORT_ENDPOINT_POSTING_H_

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/base/fifo.h"
#include "core/base/result.h"
#include "core/transport/operation.h"
#include "core/transport/work.h"

namespace mprud {

inline bool IsUsable(const Part& part) {
  if (part.region == nullptr) return part.bytes.size() <= kMaxUnregistered;
  const std::span<const std::byte> all = part.region->bytes();
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(part.bytes.data()) - reinterpret_cast<uintptr_t>(all.data());
  const size_t size = part.bytes.size();
  if (offset > all.size()) return size == 0;
  return size <= all.size() - offset && size <= wire::kMaxMessageBytes;
}

// Why a part is not usable, or else why there is no room for it.
[[gnu::cold, gnu::noinline]] Error ExplainRefusal(const Pool<Operation>& pool, const Part& part);

// The caller has checked the part, and that the pool has room.
inline Operation* MakeOperation(Pool<Operation>& pool, Event::Kind kind, ConnectionId id,
                                const Part& part, uint64_t tag) {
  Operation* operation = pool.Take();
  operation->event = {kind, Code::kOk, false,
                      id,   tag,       kind == Event::Kind::kReceived ? 0 : part.bytes.size()};
  operation->data = Memory(part.bytes.data(), part.region != nullptr ? part.region->name() : 0);
  operation->bytes = part.bytes.size();
  operation->record = {};
  operation->role = Operation::Role::kCallers;
  operation->partner = nullptr;
  return operation;
}

// Adds what is to be posted, in its order, to `made`.
Status MakeWork(Pool<Operation>& pool, ConnectionId id, const Work& work, Fifo<Operation>& made);

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_ENDPOINT_POSTING_H_
