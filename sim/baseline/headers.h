// RoCEv2's RC headers, with their true opcodes and sizes. All that one NIC learns of a packet from
// another passes through them.
//
// A whole message is a SEND. A stripe of one is an RDMA WRITE with immediate. The RETH of any WRITE
// or READ names the operation (as the key) and the offset in it (as the address).

#ifndef MPRUD_SIM_BASELINE_HEADERS_H_
#define MPRUD_SIM_BASELINE_HEADERS_H_

#include <cstdint>

#include "sim/nic/datagram.h"

namespace mprud::sim::rc {

inline constexpr uint64_t kSequenceSpace = 1 << 24;

// Set in the number of an operation for the WRITEs that answer it, if it is a read.
inline constexpr uint32_t kAnswerBit = 1U << 31;

struct Headers {
  enum class Kind : uint8_t {
    kSend,
    kWrite,
    kRead,
    kAck,
    kSequenceNak,
    kRnrNak,
    kSelectiveAck,
    kCnp
  };

  bool is_request() const {
    return kind == Kind::kSend || kind == Kind::kWrite || kind == Kind::kRead;
  }

  Kind kind = Kind::kSend;
  uint64_t sequence = 0;  // Only 24 bits travel. An ACK names the last taken, a NAK the next.

  // Of a request.
  bool first = false;
  bool last = false;
  bool ack_request = false;

  // Of a READ, and of the first packet of a WRITE.
  uint32_t message = 0;
  uint64_t offset = 0;
  // With selective repeat a WRITE is one packet, and this counts the transmissions of its queue
  // pair. A selective ACK returns the highest that has arrived.
  uint32_t length = 0;

  // Of its last: the immediate, or zero for none.
  uint32_t stripes = 0;

  friend bool operator==(const Headers&, const Headers&) = default;
};

void Encode(const Headers& headers, Datagram& datagram);

// The datagram must have come from Encode().
Headers Decode(const Datagram& datagram);

// How far the low 24 bits of `sequence` lie ahead of `base`; negative if behind.
constexpr int64_t Ahead(uint64_t sequence, uint64_t base) {
  constexpr uint64_t kHalf = kSequenceSpace / 2;
  return static_cast<int64_t>((sequence - base + kHalf) % kSequenceSpace) - int64_t{kHalf};
}

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_HEADERS_H_
