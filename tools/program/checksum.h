// XXH128 of a stream of bytes.

#ifndef MPRUD_TOOLS_PROGRAM_CHECKSUM_H_
#define MPRUD_TOOLS_PROGRAM_CHECKSUM_H_

#include <fmt/core.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#define XXH_STATIC_LINKING_ONLY  // NOLINT(readability-identifier-naming)
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // The same calls, with the widest vectors that the processor has.
#endif

#include "core/base/result.h"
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

// As `xxhsum -H2` prints it.
inline std::string FormatDigest(const Digest& digest) {
  return fmt::format("{:016x}{:016x}", digest.high, digest.low);
}

inline Error WrongChecksum(const std::string& name, const Digest& arrived, const Digest& sent) {
  return {Code::kProtocolError,
          fmt::format("the checksum of what arrived for '{}' is {}, and of what was sent {}; check "
                      "the memory and NICs of both hosts, and copy again",
                      name, FormatDigest(arrived), FormatDigest(sent))};
}

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_CHECKSUM_H_
