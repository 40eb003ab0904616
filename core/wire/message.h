// How a message describes itself: a send, a one-sided operation, or the answer to one.
//
// A Record is followed by a Target unless it is a send, by a Whole if it is a part, by an immediate
// if it has one, and then by the last `length` bytes of the message. A tiny message is all there. A
// read's bytes are its length, and an atomic's its operand and the value expected.

#ifndef MPRUD_CORE_WIRE_MESSAGE_H_
#define MPRUD_CORE_WIRE_MESSAGE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/base/result.h"
#include "core/wire/format.h"

namespace mprud::wire {

inline constexpr uint32_t kMaxTinyBytes = 128;

// Up to here a copy costs less than the round trip that a grant takes.
inline constexpr uint32_t kMaxSmallBytes = 16384;

// The end of a write, which lands after all the rest.
inline constexpr uint32_t kTailBytes = 64;

enum class Verb : uint8_t { kSend, kWrite, kRead, kFetchAdd, kCompareSwap, kLast = kCompareSwap };

constexpr bool IsKnown(Verb verb) { return verb <= Verb::kLast; }

// Whether the target sends something back for it.
constexpr bool IsAnswered(Verb verb) { return verb != Verb::kSend && verb != Verb::kWrite; }

struct Record {
  static constexpr uint8_t kImmediate = 1;
  static constexpr uint8_t kMore = 2;  // The next message is a further part of this operation.
  static constexpr uint8_t kPart = 8;  // Of a write or read that has several.

  Verb verb;
  uint8_t flags;  // In an answer, a refusal.
  uint16_t length;
};

struct Target {
  uint64_t key;
  uint64_t address;
};

// The range of all parts together. The target checks that for each, so they are refused alike.
struct Whole {
  uint64_t address;
  uint64_t length;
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

constexpr bool IsPart(const Record& record) { return (record.flags & Record::kPart) != 0; }

constexpr uint32_t EncodedBytes(const Record& record) {
  if (record.verb == Verb::kSend && record.flags == 0) [[likely]] {
    return sizeof(Record) + record.length;
  }
  const size_t range = sizeof(Target) + (IsPart(record) ? sizeof(Whole) : 0);
  return static_cast<uint32_t>(sizeof(Record) + (record.verb != Verb::kSend ? range : 0) +
                               ((record.flags & Record::kImmediate) != 0 ? sizeof(uint32_t) : 0) +
                               record.length);
}

inline constexpr uint32_t kLongestRecord =
    EncodedBytes({Verb::kWrite, Record::kImmediate | Record::kPart, kMaxTinyBytes});
static_assert(kSegmentHeaderBytes + kLongestRecord <= kMinMtu);

struct Message {
  bool has_immediate() const { return (record.flags & Record::kImmediate) != 0; }

  Record record;
  uint32_t immediate;
  Target target;
  Whole whole;
  const std::byte* last;  // record.length bytes.
};

// Reads one off the front of `bytes`. False if they hold none.
inline bool TakeMessage(Bytes& bytes, Message& message) {
  if (bytes.size() < sizeof(Record)) return false;
  std::memcpy(&message.record, bytes.data(), sizeof(Record));
  const uint32_t size = EncodedBytes(message.record);
  if (size > bytes.size() || !IsKnown(message.record.verb)) return false;
  const std::byte* next = bytes.data() + sizeof(Record);
  if (message.record.verb != Verb::kSend) {
    std::memcpy(&message.target, next, sizeof(Target));
    next += sizeof(Target);
    if (IsPart(message.record)) {
      std::memcpy(&message.whole, next, sizeof(Whole));
      next += sizeof(Whole);
    }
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

// Writes all but the message's own bytes, and returns where those go.
inline std::byte* PutHead(std::byte* out, const Record& record, const Target& target,
                          const Whole& whole, const uint32_t& immediate) {
  out = Put(out, record);
  if (record.verb != Verb::kSend) {
    out = Put(out, target);
    if (IsPart(record)) out = Put(out, whole);
  }
  return (record.flags & Record::kImmediate) != 0 ? Put(out, immediate) : out;
}

}  // namespace mprud::wire

#endif  // MPRUD_CORE_WIRE_MESSAGE_H_
