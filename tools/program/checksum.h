// XXH128 of a stream of bytes.

#ifndef MPRUD_TOOLS_PROGRAM_CHECKSUM_H_
#define MPRUD_TOOLS_PROGRAM_CHECKSUM_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#define XXH_STATIC_LINKING_ONLY  // NOLINT(readability-identifier-naming)
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // The same calls, with the widest vectors that the processor has.
#endif

#include "tools/program/note.h"

namespace mprud::tool {

class Checksum {
 public:
  Checksum() { XXH3_128bits_reset(&state_); }

  void Add(std::span<const std::byte> bytes) {
    XXH3_128bits_update(&state_, bytes.data(), bytes.size());
  }

  void AddZeros(uint64_t count) {
    alignas(64) static constexpr std::array<std::byte, 16384> kZeros{};
    for (; count > kZeros.size(); count -= kZeros.size()) Add(kZeros);
    Add(std::span(kZeros).first(count));
  }

  Digest digest() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(&state_);
    return {hash.high64, hash.low64};
  }

 private:
  XXH3_state_t state_{};
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_CHECKSUM_H_
