// Work requests for tests that drive a device by hand.

#ifndef MPRUD_TESTS_SUPPORT_REQUESTS_H_
#define MPRUD_TESTS_SUPPORT_REQUESTS_H_

#include <cstdint>
#include <initializer_list>
#include <utility>

#include "core/verbs/device.h"

namespace mprud::test {

// Offset and length in some registered memory.
using Pieces = std::initializer_list<std::pair<uint32_t, uint32_t>>;

// A signalled send with no entries. Its immediate is its id.
inline verbs::SendRequest SendTo(const verbs::AddressHandle* handle, uint32_t queue_pair,
                                 uint32_t q_key, uint32_t id) {
  return {.id = id,
          .handle = handle,
          .remote_queue_pair = queue_pair,
          .remote_q_key = q_key,
          .immediate = id,
          .signalled = true};
}

// The send or receive, with an entry for each piece of `memory`.
template <typename Request, typename Memory>
Request WithPieces(Request request, Pieces pieces, Memory& memory,
                   const verbs::MemoryRegion& region) {
  for (const auto& [offset, length] : pieces) {
    request.entries[request.entry_count++] = {&memory[offset], length, region.key()};
  }
  return request;
}

}  // namespace mprud::test

#endif  // MPRUD_TESTS_SUPPORT_REQUESTS_H_
