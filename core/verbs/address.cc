#include "core/verbs/address.h"

#include <endian.h>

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

// Of up to four bytes, in the network's order.
uint32_t Load(std::span<const std::byte> bytes) {
  uint32_t word = 0;
  std::memcpy(&word, bytes.data(), bytes.size());
  return be32toh(word) >> (32 - 8 * bytes.size());
}

void Store(uint32_t value, std::span<std::byte> bytes) {
  const uint32_t word = htobe32(value << (32 - 8 * bytes.size()));
  std::memcpy(bytes.data(), &word, bytes.size());
}

// Zero for a header whose checksum field is right.
uint32_t Checksum(std::span<const std::byte, kIpv4HeaderBytes> header) {
  uint64_t sum = 0;
  for (size_t i = 0; i < header.size(); i += 4) sum += Load(header.subspan(i, 4));
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return static_cast<uint32_t>(sum) ^ 0xffff;
}

}  // namespace

Gid GidFromIpv4(uint32_t ipv4) {
  Gid gid{};
  std::memcpy(gid.data(), kMappedPrefix.data(), kMappedPrefix.size());
  Store(ipv4, std::as_writable_bytes(std::span(gid)).last(4));
  return gid;
}

std::optional<uint32_t> Ipv4FromGid(const Gid& gid) {
  if (std::memcmp(gid.data(), kMappedPrefix.data(), kMappedPrefix.size()) != 0) return std::nullopt;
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
    const auto length = static_cast<uint16_t>(udp_bytes + kIpv4HeaderBytes);
    Store(kIpv4WithoutOptions << 24 | grh.traffic_class << 16 | length, header.subspan(0, 4));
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
