// How a message describes itself: a send, a one-sided operation, or the answer to one.
//
// A Record is followed by a Target unless it is a send, then by an immediate if it has one, and
// then by the last `length` bytes of the message. A tiny message is all there. A read's bytes are
// its length, and an atomic's its operand and the value expected.

#ifndef MPRUD_CORE_WIRE_MESSAGE_H_
#define MPRUD_CORE_WIRE_MESSAGE_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "core/base/result.h"
#include "core/wire/format.h"

namespace mprud::wire {

inline constexpr uint32_t kMaxTinyBytes = 128;

// The end of a write, which lands after all the rest.
inline constexpr uint32_t kTailBytes = 64;

enum class Verb : uint8_t { kSend, kWrite, kRead, kFetchAdd, kCompareSwap };

struct Record {
  static constexpr uint8_t kImmediate = 1;
  static constexpr uint8_t kMore = 2;  // The next send goes on in the same receive.

  Verb verb;
  uint8_t flags;  // In an answer, a refusal.
  uint16_t length;
};

struct Target {
  uint64_t key;
  uint64_t address;
};

// A refusal takes the same three bits in the flags of a Record and of a Summary.
inline constexpr uint8_t kRefused = 4;
inline constexpr std::array kRefusals{Code::kTruncated, Code::kWrongKey, Code::kOutOfRange,
                                      Code::kNotAllowed};

constexpr uint8_t RefusalFlags(Code code) {
  if (code == Code::kOk) return 0;
  return static_cast<uint8_t>(kRefused | (std::ranges::find(kRefusals, code) - kRefusals.begin())
                                             << 6);
}

constexpr Code RefusalIn(uint8_t flags) {
  return (flags & kRefused) != 0 ? kRefusals[flags >> 6] : Code::kOk;
}

constexpr uint32_t EncodedBytes(const Record& record) {
  return static_cast<uint32_t>(sizeof(Record) + (record.verb != Verb::kSend ? sizeof(Target) : 0) +
                               ((record.flags & Record::kImmediate) != 0 ? sizeof(uint32_t) : 0) +
                               record.length);
}

inline constexpr uint32_t kLongestRecord =
    EncodedBytes({Verb::kWrite, Record::kImmediate, kMaxTinyBytes});
static_assert(kSegmentHeaderBytes + kLongestRecord <= kMinMtu);

struct Message {
  bool has_immediate() const { return (record.flags & Record::kImmediate) != 0; }

  Record record;
  uint32_t immediate;
  Target target;
  const std::byte* last;  // record.length bytes.
};

// Reads one off the front of `bytes`. False if they hold none.
inline bool TakeMessage(Bytes& bytes, Message& message) {
  if (bytes.size() < sizeof(Record)) return false;
  std::memcpy(&message.record, bytes.data(), sizeof(Record));
  const uint32_t size = EncodedBytes(message.record);
  if (size > bytes.size() || message.record.verb > Verb::kCompareSwap) return false;
  const std::byte* next = bytes.data() + sizeof(Record);
  if (message.record.verb != Verb::kSend) {
    std::memcpy(&message.target, next, sizeof(Target));
    next += sizeof(Target);
  }
  message.immediate = 0;
  if (message.has_immediate()) {
    std::memcpy(&message.immediate, next, sizeof(uint32_t));
    next += sizeof(uint32_t);
  }
  message.last = next;
  bytes = bytes.subspan(size);
  return true;
}

// Returns the end of what it wrote.
inline std::byte* PutMessage(std::byte* out, const Record& record, const Target& target,
                             uint32_t immediate, const std::byte* last) {
  out = Put(out, record);
  if (record.verb != Verb::kSend) out = Put(out, target);
  if ((record.flags & Record::kImmediate) != 0) out = Put(out, immediate);
  return std::copy_n(last, record.length, out);
}

}  // namespace mprud::wire

#endif  // MPRUD_CORE_WIRE_MESSAGE_H_
