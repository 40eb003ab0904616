#include "tools/adapters/verbs/identity.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace mprud::preload {
namespace {

constexpr Gid kIpv4Prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr size_t kPortLidAt = 6;
constexpr size_t kLidAt = 8;
constexpr size_t kIpv4At = 12;
constexpr uint32_t kHighBits = 0xff'0000;

// Returns the two bytes that stood there.
uint16_t Replace(Gid& gid, size_t at, uint32_t value) {
  const auto before = static_cast<uint16_t>(gid[at] << 8 | gid[at + 1]);
  gid[at] = static_cast<uint8_t>(value >> 8);
  gid[at + 1] = static_cast<uint8_t>(value);
  return before;
}

bool IsIpv4(const Gid& gid) {
  return std::equal(gid.begin(), gid.begin() + kIpv4At, kIpv4Prefix.begin());
}

bool Skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool TakeGid(std::string_view& text, Gid& gid) {
  const bool is_ipv6 = Skip(text, "[");
  const std::string host(text.substr(0, text.find(is_ipv6 ? ']' : ':')));
  text.remove_prefix(host.size());
  gid = kIpv4Prefix;
  if (!is_ipv6) return inet_pton(AF_INET, host.c_str(), &gid[kIpv4At]) == 1;
  return Skip(text, "]") && inet_pton(AF_INET6, host.c_str(), gid.data()) == 1;
}

bool TakeNumber(std::string_view& text, std::string_view prefix, uint32_t& number) {
  if (!Skip(text, prefix)) return false;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  text = {end, text.end()};
  return error == std::errc();
}

std::string HostOf(const Gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (IsIpv4(gid)) return inet_ntop(AF_INET, &gid[kIpv4At], text.data(), text.size());
  return fmt::format("[{}]", inet_ntop(AF_INET6, gid.data(), text.data(), text.size()));
}

}  // namespace

std::optional<Identity> Identity::Of(std::string_view address) {
  Identity identity;
  Name& own = identity.own_;
  const bool is_udp = Skip(address, "udp://");
  if (!is_udp && !Skip(address, "rdma://")) return std::nullopt;
  if (!TakeGid(address, own.gid) || !TakeNumber(address, ":", own.lid)) return std::nullopt;
  if (is_udp) return identity;

  uint32_t queue = 0;
  if (!TakeNumber(address, "/0/", queue)) return std::nullopt;
  identity.kind_ = own.lid == 0 ? Kind::kRoce : Kind::kInfiniband;
  if (own.lid != 0) identity.displaced_ = Replace(own.gid, kPortLidAt, own.lid);
  own.lid = queue & ~kHighBits;
  own.number = queue & kHighBits;
  return identity;
}

Gid Identity::gid() const {
  Gid shown = own_.gid;
  if (IsIpv4(shown)) Replace(shown, kLidAt, own_.lid);
  return shown;
}

std::optional<Name> Identity::Locate(const Gid& gid, uint16_t lid, uint32_t number) const {
  Gid plain = gid;
  const uint16_t repeated = Replace(plain, kLidAt, 0);
  if (IsIpv4(plain) && repeated != 0) return Name{plain, repeated, number};
  if (lid == 0) return std::nullopt;
  return Name{gid == Gid{} ? own_.gid : gid, lid, number};
}

std::string Identity::AddressOf(const Name& peer) const {
  if (kind_ == Kind::kUdp) return fmt::format("udp://{}:{}", HostOf(peer.gid), peer.lid);
  Gid gid = peer.gid;
  const uint16_t port_lid = kind_ == Kind::kInfiniband ? Replace(gid, kPortLidAt, displaced_) : 0;
  return fmt::format("rdma://{}:{}/0/{}", HostOf(gid), port_lid,
                     (peer.number & kHighBits) | peer.lid);
}

}  // namespace mprud::preload
