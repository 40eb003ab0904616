// Addresses of ports, and the 40 bytes that a device writes in front of every UD payload.

#ifndef MPRUD_CORE_VERBS_ADDRESS_H_
#define MPRUD_CORE_VERBS_ADDRESS_H_

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace mprud::verbs {

inline constexpr uint32_t kGrhBytes = 40;

// An IPv6 address, an IPv4 address mapped into IPv6, or an InfiniBand GID.
using Gid = std::array<uint8_t, 16>;

// `ipv4` is in host order: 0x0a000001 is 10.0.0.1.
Gid GidFromIpv4(uint32_t ipv4);
std::optional<uint32_t> Ipv4FromGid(const Gid& gid);

// 0.0.0.0 or ::, the address of a port that receives on all of its host's.
inline bool IsWildcard(const Gid& gid) { return gid == Gid{} || Ipv4FromGid(gid) == 0U; }

struct Address {
  Gid gid{};
  uint16_t lid = 0;  // InfiniBand's LID, or the UDP backend's port number.

  friend auto operator<=>(const Address&, const Address&) = default;
};

struct Grh {
  Gid source{};
  Gid destination{};
  uint8_t traffic_class = 0;  // DSCP, and ECN in the low two bits.

  friend bool operator==(const Grh&, const Grh&) = default;
};

// Over IPv4 the area holds the IP header in its last 20 bytes, and anything at all before it.
// Otherwise it is an IPv6 header. Returns nothing if it is neither.
std::optional<Grh> ParseGrh(std::span<const std::byte, kGrhBytes> area);

// Whether the datagram met congestion. Cheaper than ParseGrh(), for one who knows the family.
inline bool HasEcnMark(const std::byte* area, bool is_ipv4) {
  const int field = is_ipv4 ? std::to_integer<int>(area[21]) : std::to_integer<int>(area[1]) >> 4;
  return (field & 3) == 3;
}

// For software devices. `payload_bytes` is the length of the UD payload. Over IPv4 the first 20
// bytes are left as they are.
void WriteGrh(const Grh& grh, uint32_t payload_bytes, std::span<std::byte, kGrhBytes> area);

}  // namespace mprud::verbs

#endif  // MPRUD_CORE_VERBS_ADDRESS_H_
