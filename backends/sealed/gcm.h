// AES-256-GCM with one key. The libraries that do it stay behind this header.

#ifndef MPRUD_BACKENDS_SEALED_GCM_H_
#define MPRUD_BACKENDS_SEALED_GCM_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "core/wire/sealed.h"

namespace mprud::sealed {

using Key = std::array<uint8_t, 32>;

// The nonce is `counter`, little-endian, and four zeros. No two calls of Seal() may share one.
class Gcm {
 public:
  virtual ~Gcm() = default;

  // `out` is `in`, or does not overlap it.
  virtual wire::Block Seal(uint64_t counter, wire::Bytes associated, wire::Bytes in,
                           std::byte* out) = 0;

  // In place. After a failure the bytes are to be wiped unread.
  virtual bool Open(uint64_t counter, wire::Bytes associated, std::span<std::byte> bytes,
                    const wire::Block& tag) = 0;
};

// By Intel's IPsec library on an x86-64 processor with AES instructions, and otherwise by OpenSSL.
std::unique_ptr<Gcm> MakeGcm(const Key& key);

// By OpenSSL.
std::unique_ptr<Gcm> MakePortableGcm(const Key& key);

// In constant time.
bool AreEqual(const wire::Block& one, const wire::Block& other);

// The compiler cannot leave it out.
void Erase(std::span<uint8_t> secret);

}  // namespace mprud::sealed

#endif  // MPRUD_BACKENDS_SEALED_GCM_H_
