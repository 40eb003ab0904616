// The datagrams of the protocol; docs/protocol.md tells how they are used.
//
// A header in front of a chunk would land in the caller's buffer, so a datagram on a lane has none.
// It is either a whole chunk, whose immediate is its number,
// or an empty filler, whose immediate counts the lane's fillers.
//
// A datagram on a shared queue begins with a Header, and its immediate is the index of the
// connection at the receiving end. The structs here are the wire layout itself: little-endian,
// with no padding. Header, the Origin that opens a Connect, and Reject stay as they are in every
// version, so that any two versions can at least refuse each other.

#ifndef MPRUD_CORE_WIRE_FORMAT_H_
#define MPRUD_CORE_WIRE_FORMAT_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <type_traits>

#include "core/base/index_set.h"
#include "core/base/sequence.h"
#include "core/base/sequence_set.h"
#include "core/base/units.h"

namespace mprud::wire {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint8_t kVersion = 4;

// Every shared queue has this key, so that a restarted endpoint hears its old peers and can tell
// them so. Tokens keep lives and connections apart there.
inline constexpr uint32_t kSharedQKey = 0x4d505255;

// A key with its top bit set needs privilege.
constexpr bool IsLaneKey(uint32_t q_key) { return q_key >> 31 == 0 && q_key != kSharedQKey; }

inline constexpr uint32_t kMinMtu = 256;
inline constexpr uint32_t kMaxMtu = 16384;
inline constexpr uint32_t kMaxPaths = IndexSet::kCapacity;

// For a NIC. A hash spreads so many over most of a fabric's routes, and about evenly.
inline constexpr uint32_t kDefaultPaths = kMaxPaths;
inline constexpr uint32_t kMaxPrivateData = 196;
inline constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 48;

// Each limit below has a usual size, for which memory is set aside. Only long paths outgrow that.

// Runs that may be open on one lane, and grants that may be on their way.
inline constexpr uint32_t kMaxRuns = 4096;
inline constexpr uint32_t kUsualRuns = 32;
inline constexpr uint32_t kMaxOpenGrants = 16384;
inline constexpr uint32_t kUsualOpenGrants = 256;

// How far each kind of number may run ahead of the lowest that has not arrived.
inline constexpr size_t kSegmentWindow = 16384;
inline constexpr size_t kUsualSegments = 1024;
inline constexpr size_t kChunkWindow = 262144;
inline constexpr size_t kUsualChunks = 16384;
using SegmentSet = SequenceSet<SegmentNumber, kSegmentWindow, kUsualSegments>;
using ChunkSet = SequenceSet<ChunkNumber, kChunkWindow, kUsualChunks>;

// With short datagrams fewer may be open, or a report of them all could take too many.
constexpr int64_t SegmentSpan(uint32_t mtu) {
  return mtu >= 4 * kMinMtu ? SegmentSet::kSpan : kUsualSegments - 64;
}
constexpr int64_t ChunkSpan(uint32_t mtu) {
  if (mtu >= 4 * kMinMtu) return ChunkSet::kSpan;
  return (mtu >= 2 * kMinMtu ? 4 : 1) * int64_t{kUsualChunks} - 64;
}

// Lanes of one direction of a connection. Lane i belongs to path i mod paths. Few paths get
// several each, because a loss misplaces only what its own lane has in flight.
constexpr uint32_t LaneCount(uint32_t paths) { return (4 + paths - 1) / paths * paths; }

// The low bits of a clock, in nanoseconds. Only differences of two from one clock mean anything.
constexpr uint32_t Stamp(Time time) {
  return static_cast<uint32_t>(time.time_since_epoch().count());
}

enum class Type : uint8_t {
  kConnect = 1,
  kAccept,
  kReject,
  kSegment,
  kPiece,
  kProbe,
  kReport,
  kClose,
  kReset,  // A Header alone.
  kBundle,
  kPing,
  kRestart,  // A Header alone. The receiver asks the sender of a stream for a new epoch.
  kSizing,
};

// Whether it goes from the receiver of a stream to its sender, or may.
constexpr bool IsForSender(Type type) {
  return type == Type::kReport || type == Type::kRestart || type == Type::kSizing;
}

// Each direction of a connection has two, which share nothing but the paths. Answers to reads and
// atomics have their own, so that none waits behind a send that has no receive.
enum Stream : uint8_t { kRequests, kAnswers, kStreams };

// A stream in one of its epochs. In a new one the sender begins again at the first message that
// has not been delivered, and whatever is left of the old one is dropped.
class Channel {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): most datagrams know no epoch.
  constexpr Channel(Stream stream = kRequests, uint8_t epoch = 0)
      : bits_(static_cast<uint8_t>(epoch << 1 | stream)) {}

  constexpr Stream stream() const { return static_cast<Stream>(bits_ & 1); }
  constexpr uint8_t epoch() const { return bits_ >> 1; }
  constexpr Channel next() const { return {stream(), static_cast<uint8_t>(epoch() + 1)}; }

  friend constexpr bool operator==(Channel, Channel) = default;

 private:
  uint8_t bits_;
};

struct Header {
  Type type;
  uint8_t version;
  uint8_t path;  // That it was sent on.
  Channel channel;
  uint32_t token;  // Of the connection at the receiving end; zero in a Connect.
};

// Enough to answer a datagram without knowing its connection.
struct Origin {
  uint32_t index;
  uint32_t token;
  uint32_t shared_queue;
};

// Followed by bytes of an offer (offer.h), which may take several datagrams.
struct Connect {
  Origin origin;
  uint16_t offer_bytes;
  uint8_t fragment;
  uint8_t round;   // Of sending, counted modulo 256.
  uint64_t nonce;  // The same in every repeat of one request.
};

// What each side says of itself in the handshake.
struct Terms {
  static constexpr uint16_t kStopsAtFailure = 1;

  // It may grant the chunks of that stream before they are announced.
  static constexpr uint16_t kForecastsRequests = 2;
  static constexpr uint16_t kForecastsAnswers = 4;

  constexpr bool Forecasts(Stream stream) const {
    return (flags & (stream == kRequests ? kForecastsRequests : kForecastsAnswers)) != 0;
  }

  uint32_t first_sequence;  // Of all that it sends.
  uint16_t mtu;
  uint16_t credit;  // Segments that it can take before its first report.
  uint16_t flags;
  uint16_t extension_bytes;  // They precede the private data; see extensions.h.
};

// Followed by extensions and private data.
struct Accept {
  Origin origin;
  Terms terms;
};

// Followed by private data.
struct Reject {
  enum class Reason : uint32_t {
    kDeclined,
    kOtherVersion,
    kOtherKey,  // Or only one end has a key. Never authenticated, so with a key it is only a hint.
    kAskAgain,  // Never sent: a device that seals has had the listener's challenge.
  };

  Reason reason;
};

// One datagram of an ordered stream. A message begins with its Record (message.h), which holds its
// last bytes. Of those before them, the first `stream_bytes` follow in as many segments as they
// need, and the rest is a whole number of chunks.
struct Segment {
  uint32_t number;
  uint32_t stream_bytes;
  uint64_t front_bytes;
};

// A segment that holds only tiny messages, one Record after another. When it is sent again, those
// that have been delivered are left out.
struct Bundle {
  uint32_t number;
  uint32_t first_message;
};

// Followed by part of a chunk that goes through the shared queue, where a whole one leaves no
// room for a header. The front piece fills its datagram, and the back piece has the rest.
struct Piece {
  uint32_t chunk;
  uint32_t is_back;
};

// Tests the path that it is sent on, asks for a report, and says what the sender wishes of the
// receiver. Until that wish is confirmed, one uint16_t follows for each lane: the slots to keep
// posted there, or zero if no path reaches the lane.
struct Probe {
  Origin origin;
  uint32_t stamp;
  uint32_t wish;       // Numbers the versions of reply_path, report_* and the slot counts.
  uint32_t granted;    // The sender knows the grants of all chunks below this one.
  uint32_t completed;  // It knows the outcome of all messages below this one.
  uint32_t report_delay_ns;
  uint8_t report_every;  // Datagrams.
  uint8_t reply_path;    // For reports.
  uint16_t unanswered;   // Rounds of probes since it heard a report, this one included.
  uint16_t window;       // In chunks, for a receiver that cannot fill all the lanes.
  uint8_t wants_all;     // It may have missed a report, so lanes and grants are to be told again.
  uint8_t is_paced;      // Its datagrams are spread over a long round trip.
  uint16_t mtu;          // Of this epoch,
  uint16_t start;        // and the high half of its first numbers.
};

// Followed by padding up to `bytes` in all, to find how much the route carries. The answer has no
// padding.
struct Sizing {
  uint16_t bytes;
  uint8_t round;
  uint8_t is_answer;
};

// Lets an idle connection see that its peer is still there, and leaves both packed away.
struct Ping {
  Origin origin;
  uint16_t is_answer;
  uint16_t is_lifeline;  // It and its answer have the highest priority.
};

struct Close {
  Origin origin;
  uint32_t delivered;  // Messages.
  uint8_t is_final;    // It will deliver no more.
  uint8_t heard_close;
  uint8_t is_last;    // It has forgotten the connection, and wants no answer.
  uint8_t has_sends;  // Sent early, only to say that it will deliver no more.
};

inline constexpr uint32_t kSegmentHeaderBytes = sizeof(Header) + sizeof(Segment);
inline constexpr uint32_t kBundleHeaderBytes = sizeof(Header) + sizeof(Bundle);
inline constexpr uint32_t kPieceHeaderBytes = sizeof(Header) + sizeof(Piece);

static_assert(sizeof(Header) + sizeof(Probe) + kMaxPaths * sizeof(uint16_t) <= kMinMtu);

template <typename T>
concept Layout = std::has_unique_object_representations_v<T>;

using Bytes = std::span<const std::byte>;

template <Layout T>
Bytes BytesOf(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

// Reads a T off the front of `bytes`, if they are enough.
template <Layout T>
std::optional<T> Take(Bytes& bytes) {
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  bytes = bytes.subspan(sizeof(T));
  return value;
}

// Returns the end of what it wrote.
template <Layout T>
std::byte* Put(std::byte* out, const T& value) {
  std::memcpy(out, &value, sizeof(T));
  return out + sizeof(T);
}

// std::ranges::copy would go byte by byte.
inline std::byte* PutBytes(std::byte* out, Bytes bytes) {
  return std::copy_n(bytes.data(), bytes.size(), out);
}

// Records that lie one after another in a datagram, at any alignment.
template <Layout T>
class Records {
 public:
  Records() = default;
  explicit Records(Bytes bytes) : bytes_(bytes) {}

  size_t size() const { return bytes_.size() / sizeof(T); }
  T operator[](size_t index) const {
    T value;
    std::memcpy(&value, bytes_.data() + index * sizeof(T), sizeof(T));
    return value;
  }

 private:
  Bytes bytes_;
};

}  // namespace mprud::wire

#endif  // MPRUD_CORE_WIRE_FORMAT_H_
