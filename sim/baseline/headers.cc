#include "sim/baseline/headers.h"

#include <algorithm>
#include <array>
#include <cstddef>

namespace mprud::sim::rc {
namespace {

using Kind = Headers::Kind;

struct Opcode {
  uint8_t code;
  Kind kind;
  bool first = false;
  bool last = false;
  uint8_t syndrome = 0;  // In the AETH.
  bool has_immediate = false;
};

constexpr uint8_t kAcknowledge = 0x11;
constexpr uint8_t kCnpReservedBytes = 16;

constexpr auto kOpcodes = std::to_array<Opcode>({
    {0x01, Kind::kSend, false, false},
    {0x00, Kind::kSend, true, false},
    {0x02, Kind::kSend, false, true},
    {0x04, Kind::kSend, true, true},
    {0x07, Kind::kWrite, false, false},
    {0x06, Kind::kWrite, true, false},
    {0x08, Kind::kWrite, false, true},
    {0x0a, Kind::kWrite, true, true},
    {0x09, Kind::kWrite, false, true, 0, true},
    {0x0b, Kind::kWrite, true, true, 0, true},
    {0x0c, Kind::kRead, true, true},
    {.code = kAcknowledge, .kind = Kind::kAck, .syndrome = 0x1f},  // With no credit count.
    {.code = kAcknowledge, .kind = Kind::kSequenceNak, .syndrome = 0x60},
    {.code = kAcknowledge, .kind = Kind::kRnrNak, .syndrome = 0x20 | 12},   // With its timer.
    {.code = kAcknowledge, .kind = Kind::kSelectiveAck, .syndrome = 0x40},  // Reserved in IBTA's.
    {.code = 0x81, .kind = Kind::kCnp},
});

bool HasReth(const Headers& headers) { return headers.first && headers.kind != Kind::kSend; }

void Put(RcHeaders& wire, uint64_t value, size_t bytes) {
  while (bytes-- > 0) {
    wire.extension[wire.extension_bytes++] = static_cast<std::byte>(value >> 8 * bytes);
  }
}

uint64_t Get(const RcHeaders& wire, size_t offset, size_t bytes) {
  uint64_t value = 0;
  while (bytes-- > 0) value = value << 8 | static_cast<uint8_t>(wire.extension[offset++]);
  return value;
}

}  // namespace

void Encode(const Headers& headers, Datagram& datagram) {
  const bool has_immediate = headers.kind == Kind::kWrite && headers.last && headers.stripes > 0;
  const Opcode& opcode = *std::ranges::find_if(kOpcodes, [&](const Opcode& known) {
    return known.kind == headers.kind && known.first == headers.first &&
           known.last == headers.last && known.has_immediate == has_immediate;
  });
  RcHeaders wire{.opcode = opcode.code, .ack_request = headers.ack_request};
  if (HasReth(headers)) {
    Put(wire, headers.offset, 8);
    Put(wire, headers.message, 4);
    Put(wire, headers.length, 4);
  }
  if (has_immediate) Put(wire, headers.stripes, 4);
  if (opcode.code == kAcknowledge) Put(wire, uint64_t{opcode.syndrome} << 24, 4);
  if (headers.kind == Kind::kSelectiveAck) Put(wire, headers.length, 4);
  if (headers.kind == Kind::kCnp) wire.extension_bytes = kCnpReservedBytes;
  datagram.rc = wire;
  datagram.sequence = static_cast<uint32_t>(headers.sequence % kSequenceSpace);
}

Headers Decode(const Datagram& datagram) {
  const RcHeaders wire = datagram.rc.value_or(RcHeaders());
  const Opcode& opcode = *std::ranges::find_if(kOpcodes, [&](const Opcode& known) {
    return known.code == wire.opcode &&
           (known.code != kAcknowledge || known.syndrome == Get(wire, 0, 1));
  });
  Headers headers{.kind = opcode.kind,
                  .sequence = datagram.sequence,
                  .first = opcode.first,
                  .last = opcode.last,
                  .ack_request = wire.ack_request};
  if (headers.kind == Kind::kSelectiveAck) headers.length = static_cast<uint32_t>(Get(wire, 4, 4));
  if (HasReth(headers)) {
    headers.offset = Get(wire, 0, 8);
    headers.message = static_cast<uint32_t>(Get(wire, 8, 4));
    headers.length = static_cast<uint32_t>(Get(wire, 12, 4));
  }
  if (opcode.has_immediate) {
    headers.stripes = static_cast<uint32_t>(Get(wire, wire.extension_bytes - 4, 4));
  }
  return headers;
}

}  // namespace mprud::sim::rc
