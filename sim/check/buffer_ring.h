// The user's buffers at one end of a flow, used again and again so that memory follows the flow's
// depth and not its length.
//
// Each buffer lies at a varying alignment inside a room of its own, and every byte of a room that
// is not lent out holds kPoison. So a stray write by the CPU shows: beside a buffer when it is
// taken back, and inside one when its room is next used.

#ifndef MPRUD_SIM_CHECK_BUFFER_RING_H_
#define MPRUD_SIM_CHECK_BUFFER_RING_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "sim/check/findings.h"
#include "sim/check/poisoned_memory.h"
#include "sim/measure/content.h"
#include "sim/nic/byte_ranges.h"
#include "sim/nic/datagram.h"
#include "sim/scenario/terms.h"

namespace mprud::sim {

// A flow's `from` has the first kind of buffer, also for its writes and reads. Its `to` has the
// others: for receives, and for one-sided operations to reach.
enum class Role : uint8_t { kSend, kReceive, kExposed };

class Target;

struct Buffer {
  uint32_t flow = 0;
  Role role = Role::kSend;
  std::span<std::byte> room;

  // The target of a read cannot know when that has completed, so it may send a copy at any time.
  bool serves_reads = false;

  // Its owner may look at any time, so the NIC must put no byte in the wrong place.
  bool is_watched = false;

  Receives receives = Receives::kGuarded;  // How it is posted, if it is for a receive or a read.

  const Target* target = nullptr;  // That the flow reads from, if the buffer is one of its reads'.

  // Of the room's latest use, if it has had one.
  bool used = false;
  bool lent = false;
  bool is_sink = false;       // The message arrives in it.
  bool is_forbidden = false;  // It is a sink, but the message must not take effect.
  uint32_t connection = 0;    // Counts those of its flow from 1.
  uint64_t message = 0;
  uint64_t covered = 0;  // How many of its bytes the message may touch.
  std::span<std::byte> bytes;

  // For a sink: where the message is kept, and which of its bytes the NIC has put home, and where
  // it has put others.
  const std::byte* source = nullptr;
  uint64_t source_tag = 0;
  ByteRanges in_place;
  ByteRanges misplaced;
  std::byte awaited{};         // Of a write: its last byte.
  bool has_last_byte = false;  // The same for a hollow one, whose bytes cannot be looked at.
};

// What the NIC's reads of a message are labelled with.
uint64_t TagOf(uint32_t flow, uint64_t message);

// Of the bytes of a SharedRegion, which could be on their way to any flow that reads it.
inline constexpr uint64_t kSharedTag = UINT64_MAX;

// Whether bytes with that label are known not to be messages or headers of that connection.
bool IsForeign(const Label& label, uint32_t flow, uint32_t connection);

// Such as "the receive buffer of flow 0, message 7".
std::string Describe(const Buffer& buffer);

class BufferRing {
 public:
  // The memory that Create() would take, or more than any machine has if that overflows.
  static uint64_t BytesNeeded(const Content& content, uint32_t depth, Role role);

  // Any `depth` consecutive messages can be lent at once.
  static Result<BufferRing> Create(uint32_t flow, const Content& content, uint32_t depth, Role role,
                                   PoisonedMemory& memory, Findings& findings);

  // All rooms, to be registered as one region.
  std::span<std::byte> memory() const { return memory_; }
  std::span<Buffer> buffers() { return buffers_; }

  // Where `message` lies whenever it is lent. A receive buffer is sometimes longer than it.
  std::span<std::byte> BytesOf(uint64_t message) const;
  Buffer& BufferOf(uint64_t message) { return buffers_[message % buffers_.size()]; }

  // The buffer comes full of kPoison.
  Buffer& Lend(uint64_t message, uint32_t connection, bool is_sink);
  void TakeBack(Buffer& buffer);

  // Looks for writes into the buffers that are not lent.
  void CheckResting();

 private:
  BufferRing(const Content& content, const PoisonedMemory& source, std::span<std::byte> memory,
             std::vector<Buffer> buffers, Findings& findings);

  void CheckResting(const Buffer& buffer);

  const Content* content_;
  const PoisonedMemory* source_;
  std::span<std::byte> memory_;
  std::vector<Buffer> buffers_;
  Findings* findings_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_BUFFER_RING_H_
