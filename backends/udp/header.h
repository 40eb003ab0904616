// What stands in for RoCE's transport headers at the front of every datagram.
//
// One UDP payload is a pack of one datagram or more. A short payload follows its header. A long one
// lies at the far end of what is left of the pack, so that the front alone says where all belongs:
//
//   header 1 | header 2 | short payload 2 | header 3 | payload 3 | long payload 1

#ifndef MPRUD_BACKENDS_UDP_HEADER_H_
#define MPRUD_BACKENDS_UDP_HEADER_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "core/verbs/address.h"
#include "core/wire/format.h"

namespace mprud::udp {

static_assert(std::endian::native == std::endian::little, "headers are copied as they are");

struct Header {
  static constexpr uint16_t kVersion1 = 0x01d5;  // 0xd5, then the version.

  // In place of that, if another datagram follows in the pack. The other bits are the length of
  // this one's payload.
  static constexpr uint16_t kFollowed = 0xc000;

  uint16_t magic;
  uint16_t source_lid;  // The UDP port where the sender receives.
  uint16_t queue_pair;
  uint16_t source_queue_pair;
  uint32_t q_key;
  uint32_t immediate;
};
static_assert(sizeof(Header) == 16);

inline constexpr uint32_t kHeaderBytes = sizeof(Header);
inline constexpr uint32_t kMostShortBytes = 2048;  // Of a payload.

// Packs that the kernel takes, and hands over, as one. With its own headers the whole must stay
// under 64 KiB, or it is cut up again at once.
inline constexpr uint32_t kMostBundleBytes = 65400;
inline constexpr uint32_t kMostBundlePacks = 63;  // Some kernels count the headers as a 64th.

// Four fill a bundle.
inline constexpr uint32_t kMostMtu = 16320;
static_assert((kMostMtu & Header::kFollowed) == 0);

// Every route that MPRUD can use at all carries this.
inline constexpr uint32_t kSafePackBytes = kHeaderBytes + wire::kMinMtu;

// The longest pack that fits an IP packet of `link_mtu` bytes.
inline uint32_t PackWithin(uint32_t link_mtu, const verbs::Gid& address) {
  const uint32_t headers = (verbs::Ipv4FromGid(address) ? 20 : 40) + 8;
  return std::max(link_mtu, headers) - headers;
}

// Likewise, the longest payload of a datagram.
inline uint32_t MtuWithin(uint32_t link_mtu, const verbs::Gid& address) {
  return std::clamp(PackWithin(link_mtu, address), kHeaderBytes, kHeaderBytes + kMostMtu) -
         kHeaderBytes;
}

struct Unpacked {
  Header header;
  std::span<const std::byte> payload;
  std::span<const std::byte> rest;  // Of the pack.
  bool is_cut;                      // The pack ends before the payload does.
};

// The first datagram of a pack, unless that is none of ours.
inline std::optional<Unpacked> Unpack(std::span<const std::byte> pack) {
  if (pack.size() < kHeaderBytes) return std::nullopt;
  Header header;  // NOLINT(*-member-init): it is filled at once.
  std::memcpy(&header, pack.data(), kHeaderBytes);
  pack = pack.subspan(kHeaderBytes);
  if (header.magic == Header::kVersion1) return Unpacked{header, pack, {}, false};
  if (header.magic < Header::kFollowed) return std::nullopt;
  const size_t length = header.magic - Header::kFollowed;
  const bool is_short = length <= kMostShortBytes;
  if (length > pack.size()) {
    return Unpacked{header, pack.first(is_short ? pack.size() : 0), {}, true};
  }
  if (is_short) return Unpacked{header, pack.first(length), pack.subspan(length), false};
  return Unpacked{header, pack.last(length), pack.first(pack.size() - length), false};
}

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_HEADER_H_
