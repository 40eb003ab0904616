// What stands in for RoCE's transport headers at the front of every UDP datagram.

#ifndef MPRUD_BACKENDS_UDP_HEADER_H_
#define MPRUD_BACKENDS_UDP_HEADER_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/verbs/address.h"

namespace mprud::udp {

static_assert(std::endian::native == std::endian::little, "headers are copied as they are");

struct Header {
  static constexpr uint16_t kVersion1 = 0x01d5;  // 0xd5, then the version.

  // Added to the magic of a bundle that stays within its host. No NIC merges it with others there,
  // so all its datagrams are for the queue pair and Q_Key that the first one names.
  static constexpr uint16_t kUnmixed = 0x8000;

  bool is_ours() const { return (magic | kUnmixed) == (kVersion1 | kUnmixed); }

  uint16_t magic;
  uint16_t source_lid;  // The UDP port where the sender receives.
  uint16_t queue_pair;
  uint16_t source_queue_pair;
  uint32_t q_key;
  uint32_t immediate;
};
static_assert(sizeof(Header) == 16);

inline constexpr uint32_t kHeaderBytes = sizeof(Header);

// Datagrams that the kernel takes, and hands over, as one. With its own headers the whole must
// stay under 64 KiB, or it is cut up again at once.
inline constexpr uint32_t kMostBundleBytes = 65400;
inline constexpr uint32_t kMostBundleDatagrams = 63;  // Some kernels count the headers as a 64th.

// Four fill a bundle.
inline constexpr uint32_t kMostMtu = 16320;

// The payload that fits an IP packet of `link_mtu` bytes.
inline uint32_t MtuWithin(uint32_t link_mtu, const verbs::Gid& address) {
  const uint32_t headers = (verbs::Ipv4FromGid(address) ? 20 : 40) + 8 + kHeaderBytes;
  return std::clamp(link_mtu, headers, headers + kMostMtu) - headers;
}

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_HEADER_H_
