// The keys of one direction of a connection.
//
// A key is good for only so many datagrams, so the high bits of a datagram's counter choose it.
// Both ends derive it from the direction's secret, and need not agree on when to change.

#ifndef MPRUD_BACKENDS_SEALED_DIRECTION_H_
#define MPRUD_BACKENDS_SEALED_DIRECTION_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "backends/sealed/gcm.h"
#include "backends/sealed/hkdf.h"
#include "core/wire/sealed.h"

namespace mprud::sealed {

// What a device's own headers say of a datagram. It is authenticated with the rest.
struct Envelope {
  uint32_t immediate = 0;
  uint32_t q_key = wire::kSharedQKey;
  uint64_t lane = 0;  // The number of its queue pair. Zero for a shared queue.
};

class Direction {
 public:
  // A key seals 2^`key_bits` datagrams.
  Direction(Hkdf& hkdf, const Key& secret, uint32_t key_bits)
      : hkdf_(hkdf), secret_(secret), key_bits_(key_bits) {}
  Direction(const Direction&) = delete;
  Direction& operator=(const Direction&) = delete;
  ~Direction() { Erase(secret_); }

  // Fills in the header's tag. Its counter must never have been used.
  void Seal(wire::SealHeader& header, const Envelope& envelope, wire::Bytes trailer, wire::Bytes in,
            std::byte* out);

  // As Gcm::Open(). It does not look for replays.
  bool Open(const wire::SealHeader& header, const Envelope& envelope, wire::Bytes trailer,
            std::span<std::byte> bytes);

  // Gives back the memory of its keys, which are derived again when they are needed.
  void Shed() { keys_ = {}; }

 private:
  struct Phase {
    uint64_t number = 0;
    std::unique_ptr<Gcm> gcm;
  };

  std::unique_ptr<Gcm> Derive(uint64_t phase);

  Hkdf& hkdf_;
  Key secret_;
  uint32_t key_bits_;
  std::array<Phase, 2> keys_;  // An even and an odd one, since datagrams pass each other.
};

}  // namespace mprud::sealed

#endif  // MPRUD_BACKENDS_SEALED_DIRECTION_H_
