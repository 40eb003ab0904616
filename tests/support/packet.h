// A datagram on a test's network, and ways to pick one out and look inside it.

#ifndef MPRUD_TESTS_SUPPORT_PACKET_H_
#define MPRUD_TESTS_SUPPORT_PACKET_H_

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>

#include "core/wire/format.h"
#include "sim/nic/datagram.h"

namespace mprud::test {

// Each wire::Type, and the two datagrams of a lane. A bundle counts as a segment.
enum class Kind : uint8_t {
  kConnect = static_cast<uint8_t>(wire::Type::kConnect),
  kAccept = static_cast<uint8_t>(wire::Type::kAccept),
  kReject = static_cast<uint8_t>(wire::Type::kReject),
  kSegment = static_cast<uint8_t>(wire::Type::kSegment),
  kPiece = static_cast<uint8_t>(wire::Type::kPiece),
  kProbe = static_cast<uint8_t>(wire::Type::kProbe),
  kReport = static_cast<uint8_t>(wire::Type::kReport),
  kClose = static_cast<uint8_t>(wire::Type::kClose),
  kReset = static_cast<uint8_t>(wire::Type::kReset),
  kPing = static_cast<uint8_t>(wire::Type::kPing),
  kRestart = static_cast<uint8_t>(wire::Type::kRestart),
  kSizing = static_cast<uint8_t>(wire::Type::kSizing),
  kChunk = 128,
  kFiller,
};

// Hosts have the IPv4 addresses 10.0.0.0 + 1024 * host + 256 * port + address.
struct Place {
  uint32_t host = 0;
  uint32_t port = 0;
  uint32_t address = 0;

  static Place Of(const verbs::Gid& gid) {
    const uint32_t offset = verbs::Ipv4FromGid(gid).value_or(0) - kBase;
    return {offset / 1024, offset / 256 % 4, offset % 256};
  }
  verbs::Gid gid() const { return verbs::GidFromIpv4(kBase + 1024 * host + 256 * port + address); }

  static constexpr uint32_t kBase = 0x0a000000;
};

struct Packet : sim::Datagram {
  Place from() const { return Place::Of(source); }
  Place to() const { return Place::Of(destination); }

  bool is_for_lane() const { return q_key != wire::kSharedQKey; }

  Kind kind() const {
    if (is_for_lane()) return payload.empty() ? Kind::kFiller : Kind::kChunk;
    return header().type == wire::Type::kBundle ? Kind::kSegment : static_cast<Kind>(header().type);
  }

  // These three are for datagrams to a shared queue.
  wire::Header header() const { return Read<wire::Header>(0); }
  void set_header(const wire::Header& header) {
    std::memcpy(payload.data(), &header, sizeof(header));
  }
  template <wire::Layout T>
  T body() const {
    return Read<T>(sizeof(wire::Header));
  }

 private:
  template <wire::Layout T>
  T Read(size_t offset) const {
    if (payload.size() < offset) return {};
    wire::Bytes bytes = wire::Bytes(payload).subspan(offset);
    return wire::Take<T>(bytes).value_or(T{});
  }
};

using Match = std::function<bool(const Packet&)>;

inline Match Any() {
  return [](const Packet&) { return true; };
}

inline Match Is(Kind kind) {
  return [kind](const Packet& packet) { return packet.kind() == kind; };
}

inline Match LongerThan(size_t bytes) {
  return [bytes](const Packet& packet) { return packet.payload.size() > bytes; };
}

// Only the one that follows `skipped` other matches.
inline Match Nth(uint64_t skipped, Match match) {
  return [skipped, match = std::move(match), seen = uint64_t{0}](const Packet& packet) mutable {
    return match(packet) && seen++ == skipped;
  };
}

inline Match First(Match match) { return Nth(0, std::move(match)); }

inline Match Both(Match one, Match other) {
  return [one = std::move(one), other = std::move(other)](const Packet& packet) {
    return one(packet) && other(packet);
  };
}

}  // namespace mprud::test

#endif  // MPRUD_TESTS_SUPPORT_PACKET_H_
