// A report: all that a receiver tells a sender. It acknowledges, grants, and says how far each
// lane has been consumed.
//
// Reports are snapshots, so a later one makes up for a lost one. One that outgrows the MTU goes
// in parts, each with the same Summary and the next stretch of the sections.

#ifndef MPRUD_CORE_WIRE_REPORT_H_
#define MPRUD_CORE_WIRE_REPORT_H_

#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "core/wire/format.h"

namespace mprud::wire {

// In the order in which they are written.
enum Section : uint8_t { kSegmentWords, kChunkWords, kLanes, kArrivals, kGrants, kSections };

// Lanes and grants are told in three reports in a row, so that a lost one costs nothing, unless
// that would add more than so many records.
inline constexpr uint32_t kMostRepeats = 4;

struct Summary {
  static constexpr uint8_t kLastPart = 1;
  static constexpr uint8_t kWordsComplete = 2;  // No later part has any Word.
  static constexpr uint8_t kRepeatsLanes = 8;   // It has those of the two reports before it.
  static constexpr uint8_t kAllLanes = 16;
  static constexpr uint8_t kNoWish = 32;  // It has been idle, and has forgotten the wish.
  // The other three say why message `delivered` is refused, if it is (message.h).

  // Added to `peers`: the receiver's loop has no time to spare.
  static constexpr uint16_t kBusy = 0x8000;
  static constexpr uint16_t kMostPeers = kBusy - 1;

  uint32_t number;
  uint32_t stamp;
  uint32_t segments;       // All below have arrived.
  uint32_t segment_limit;  // None from here on may be sent.
  uint32_t chunks;         // All below have arrived.
  uint32_t granted;        // All chunks below have been granted.
  uint32_t delivered;      // Messages.
  uint32_t wish;           // The latest heard.
  uint32_t held;           // Zero, or if this stream must wait there, how many must.
  uint16_t senders;        // Connections whose large messages the endpoint is receiving.
  uint16_t peers;          // Connections that might begin to; zero if it wants no first windows.
  uint8_t duplicates;      // Counted modulo 256.
  uint8_t flags;
  uint8_t part;
  std::array<uint8_t, kSections> counts;
};

// Arrivals above the first gap, in `repeat` equal words of 64. Words begin at multiples of 64,
// and `offset` counts them from the one that holds the gap. Empty words are left out.
struct Word {
  uint16_t offset;
  uint16_t repeat;
  uint32_t low;
  uint32_t high;
};

struct LaneState {
  static constexpr uint8_t kMarked = 1;  // The latest datagram had an ECN mark.
  static constexpr uint8_t kEmpty = 2;   // No slot is posted, whatever their numbers have become.

  uint8_t lane;
  uint8_t flags;
  uint16_t fillers;   // One past the latest to arrive.
  uint32_t consumed;  // The next slot to be filled.
  uint32_t chunk;     // The latest to arrive,
  uint32_t stamp;     // and when.
};

// The latest datagram to reach the shared queue over a path.
struct Arrival {
  Type type;  // kSegment, kPiece or kProbe.
  uint8_t path;
  uint8_t marked;
  uint8_t reserved;
  uint32_t name;  // The segment's or chunk's number, or the probe's stamp.
  uint32_t stamp;
};

// Lets the sender send a run. Grants follow each other in the order of their chunks, with no gap.
struct Grant {
  static constexpr uint8_t kNoLane = 0xff;  // Send it in pieces through the shared queue.

  static constexpr uint8_t kDescending = 1;  // The first slot takes the highest chunk.
  static constexpr uint8_t kInAdvance = 2;   // It is for a send that has not been announced.

  uint32_t chunk;  // The lowest.
  uint32_t slot;   // The first. After an idle time it need not follow the lane's last.
  uint32_t queue_pair;
  uint32_t q_key;
  uint16_t count;
  uint8_t lane;
  uint8_t flags;
};

struct ReportPart {
  Summary summary;
  Records<Word> segment_words;
  Records<Word> chunk_words;
  Records<LaneState> lanes;
  Records<Arrival> arrivals;
  Records<Grant> grants;
};

// `body` is what follows the Header. Nothing if the counts do not match its length.
std::optional<ReportPart> DecodeReport(Bytes body);

// Builds one report at a time, in memory that it reserves once.
class ReportWriter {
 public:
  // The most that a report may hold.
  static constexpr uint32_t kMaxGrants = 256;

  ReportWriter();

  void Begin(const Summary& summary, uint32_t mtu);

  template <Layout T>
  void Add(Section section, const T& record) {
    if (used_ + sizeof(T) > part_limit_ || summary_.counts[section] == UINT8_MAX) [[unlikely]] {
      BeginNextPart(section);
    }
    assert(used_ + sizeof(T) <= bytes_.size());
    std::memcpy(&bytes_[used_], &record, sizeof(T));
    used_ += sizeof(T);
    ++summary_.counts[section];
  }

  // Adds the members of `set` between its base and `end`.
  template <typename Set, typename Number>
  void AddWords(Section section, const Set& set, Number end) {
    const Number first = Set::Bitmap::WordStart(set.base());
    for (Number start = first; start < end;) {
      const uint64_t bits = set.word(start);
      const auto offset = static_cast<uint16_t>((start - first) / 64);
      uint16_t repeat = 0;
      for (; start < end && set.word(start) == bits; start += 64) ++repeat;
      if (bits == 0) continue;
      Add(section,
          Word{offset, repeat, static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32)});
    }
  }

  void Finish();

  // After Finish(): the datagrams, less their Headers.
  uint32_t parts() const { return summary_.part + 1U; }
  Bytes part(uint32_t index) const {
    return Bytes(bytes_).subspan(starts_[index], starts_[index + 1] - starts_[index]);
  }

 private:
  void BeginPart();
  void EndPart(uint8_t flags);
  void BeginNextPart(Section section);

  std::vector<std::byte> bytes_;
  std::array<uint32_t, IndexSet::kCapacity + 1> starts_{};
  Summary summary_{};
  uint32_t part_bytes_ = 0;
  size_t used_ = 0;
  size_t part_limit_ = 0;
};

// Inserts the members of `words` that lie below `end`, and returns how many were new. `gap` is
// the Summary's count for them.
template <typename Set, typename Number>
int64_t MergeWords(const Records<Word>& words, Number gap, Number end, Set& set) {
  int64_t added = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    const Word word = words[i];
    Number start = Set::Bitmap::WordStart(gap) + int64_t{word.offset} * 64;
    for (uint32_t left = word.repeat; left > 0 && start < end; --left, start += 64) {
      added += set.InsertWord(start, uint64_t{word.high} << 32 | word.low, end);
    }
  }
  return added;
}

}  // namespace mprud::wire

#endif  // MPRUD_CORE_WIRE_REPORT_H_
