#include "core/verbs/address.h"

#include <algorithm>
#include <cstring>

namespace mprud::verbs {
namespace {

constexpr size_t kIpv4HeaderBytes = 20;
constexpr size_t kIpv4Offset = kGrhBytes - kIpv4HeaderBytes;
constexpr uint8_t kIpv4WithoutOptions = 0x45;
constexpr uint8_t kUdp = 17;
constexpr uint8_t kHopLimit = 64;
constexpr uint32_t kTransportBytes = 8 + 12 + 8 + 4 + 4;  // UDP, BTH, DETH, immediate, ICRC.
constexpr std::array<uint8_t, 12> kMappedPrefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

uint32_t Load(std::span<const std::byte> bytes) {
  uint32_t value = 0;
  for (const std::byte byte : bytes) value = value << 8 | std::to_integer<uint32_t>(byte);
  return value;
}

void Store(uint32_t value, std::span<std::byte> bytes) {
  for (size_t i = bytes.size(); i-- > 0; value >>= 8) bytes[i] = static_cast<std::byte>(value);
}

// Zero for a header whose checksum field is right.
uint32_t Checksum(std::span<const std::byte, kIpv4HeaderBytes> header) {
  uint32_t sum = 0;
  for (size_t i = 0; i < header.size(); i += 2) sum += Load(header.subspan(i, 2));
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return sum ^ 0xffff;
}

}  // namespace

Gid GidFromIpv4(uint32_t ipv4) {
  Gid gid{};
  std::ranges::copy(kMappedPrefix, gid.begin());
  Store(ipv4, std::as_writable_bytes(std::span(gid)).last(4));
  return gid;
}

std::optional<uint32_t> Ipv4FromGid(const Gid& gid) {
  if (!std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), gid.begin())) return std::nullopt;
  return Load(std::as_bytes(std::span(gid)).last(4));
}

std::optional<Grh> ParseGrh(std::span<const std::byte, kGrhBytes> area) {
  // Rubbish in front of an IPv4 header can look like IPv6, so the checksum decides first.
  const auto ipv4 = area.subspan<kIpv4Offset>();
  const bool looks_like_ipv6 = Load(area.first(1)) >> 4 == 6;
  if (Load(ipv4.first(1)) == kIpv4WithoutOptions && (!looks_like_ipv6 || Checksum(ipv4) == 0)) {
    return Grh{.source = GidFromIpv4(Load(ipv4.subspan(12, 4))),
               .destination = GidFromIpv4(Load(ipv4.subspan(16, 4))),
               .traffic_class = std::to_integer<uint8_t>(ipv4[1])};
  }
  if (!looks_like_ipv6) return std::nullopt;
  Grh grh{.traffic_class = static_cast<uint8_t>(Load(area.first(2)) >> 4)};
  std::memcpy(grh.source.data(), &area[8], sizeof(Gid));
  std::memcpy(grh.destination.data(), &area[24], sizeof(Gid));
  return grh;
}

void WriteGrh(const Grh& grh, uint32_t payload_bytes, std::span<std::byte, kGrhBytes> area) {
  const uint32_t udp_bytes = kTransportBytes + (payload_bytes + 3) / 4 * 4;
  const std::optional<uint32_t> source = Ipv4FromGid(grh.source);
  const std::optional<uint32_t> destination = Ipv4FromGid(grh.destination);
  if (source && destination) {
    constexpr uint32_t kDontFragment = 0x4000;
    const auto header = area.subspan<kIpv4Offset>();
    Store(kIpv4WithoutOptions << 8 | grh.traffic_class, header.subspan(0, 2));
    Store(udp_bytes + kIpv4HeaderBytes, header.subspan(2, 2));
    Store(kDontFragment, header.subspan(4, 4));
    Store(kHopLimit << 24 | kUdp << 16, header.subspan(8, 4));
    Store(*source, header.subspan(12, 4));
    Store(*destination, header.subspan(16, 4));
    Store(Checksum(header), header.subspan(10, 2));
    return;
  }
  Store(6U << 28 | uint32_t{grh.traffic_class} << 20, area.subspan(0, 4));
  Store(udp_bytes << 16 | kUdp << 8 | kHopLimit, area.subspan(4, 4));
  std::memcpy(&area[8], grh.source.data(), sizeof(Gid));
  std::memcpy(&area[24], grh.destination.data(), sizeof(Gid));
}

}  // namespace mprud::verbs
