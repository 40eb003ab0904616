#include "frontends/verbs/identity.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace mprud::preload {
namespace {

constexpr Gid kIpv4Prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr size_t kPortLidAt = 6;
constexpr size_t kLidAt = 8;
constexpr size_t kMarkAt = 10;
constexpr size_t kIpv4At = 12;
constexpr size_t kIpv4Bytes = 4;
constexpr uint32_t kHighBits = 0xff'0000;

// Returns the two bytes that stood there.
uint16_t Replace(Gid& gid, size_t at, uint32_t value) {
  const auto before = static_cast<uint16_t>(gid[at] << 8 | gid[at + 1]);
  gid[at] = static_cast<uint8_t>(value >> 8);
  gid[at + 1] = static_cast<uint8_t>(value);
  return before;
}

bool IsMapped(const Gid& gid) {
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

// `text` is what follows the first entry. The wildcard at the end marks a choice.
void TakeOthers(std::string_view text, Name& own) {
  if (!text.ends_with(fmt::format(",0.0.0.0:{}", own.lid))) return;
  Gid other{};
  uint32_t port = 0;
  for (size_t at = 0; at < kLidAt; at += kIpv4Bytes) {
    if (!Skip(text, ",") || !TakeGid(text, other) || !TakeNumber(text, ":", port)) return;
    std::copy_n(&other[kIpv4At], kIpv4Bytes, &own.gid[at]);
  }
}

std::string Ipv4At(const Gid& gid, size_t at) {
  return fmt::format("{}.{}.{}.{}", gid[at], gid[at + 1], gid[at + 2], gid[at + 3]);
}

std::string ChoiceOf(const Name& peer) {
  std::string others;
  for (size_t at = 0; at < kLidAt && peer.gid[at] != 0; at += kIpv4Bytes) {
    others += fmt::format(",{}:{}", Ipv4At(peer.gid, at), peer.lid);
  }
  if (!others.empty()) others += fmt::format(",0.0.0.0:{}", peer.lid);
  return fmt::format("udp://{}:{}{}", Ipv4At(peer.gid, kIpv4At), peer.lid, others);
}

std::string HostOf(const Gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (IsMapped(gid)) return Ipv4At(gid, kIpv4At);
  return fmt::format("[{}]", inet_ntop(AF_INET6, gid.data(), text.data(), text.size()));
}

}  // namespace

std::optional<Identity> Identity::Of(std::string_view address) {
  Identity identity;
  Name& own = identity.own_;
  const bool over_udp = Skip(address, "udp://");
  if (!over_udp && !Skip(address, "rdma://")) return std::nullopt;
  if (!TakeGid(address, own.gid) || !TakeNumber(address, ":", own.lid)) return std::nullopt;
  identity.may_hold_others_ = over_udp && IsMapped(own.gid);
  if (identity.may_hold_others_) TakeOthers(address, own);
  if (over_udp) return identity;

  uint32_t queue = 0;
  if (!TakeNumber(address, "/0/", queue)) return std::nullopt;
  identity.kind_ = own.lid == 0 ? Kind::kRoce : Kind::kInfiniband;
  if (own.lid != 0) identity.displaced_ = Replace(own.gid, kPortLidAt, own.lid);
  own.lid = queue & ~kHighBits;
  own.number = queue & kHighBits;
  return identity;
}

bool Identity::IsIpv4(const Gid& gid) const {
  const size_t from = may_hold_others_ ? kMarkAt : 0;
  return std::equal(&gid[from], &gid[kIpv4At], &kIpv4Prefix[from]);
}

Gid Identity::gid() const {
  Gid shown = own_.gid;
  if (IsIpv4(shown)) Replace(shown, kLidAt, own_.lid);
  return shown;
}

Name Identity::EndpointOf(const Name& name) {
  return {name.gid, name.lid, name.number & kHighBits};
}

std::optional<Name> Identity::Locate(const Gid& gid, uint16_t lid, uint32_t number) const {
  Gid plain = gid;
  const uint16_t repeated = Replace(plain, kLidAt, 0);
  if (IsIpv4(plain) && repeated != 0) return Name{plain, repeated, number};
  if (lid == 0) return std::nullopt;
  return Name{gid == Gid{} ? own_.gid : gid, lid, number};
}

std::string Identity::AddressOf(const Name& peer) const {
  if (is_udp() && IsIpv4(peer.gid)) return ChoiceOf(peer);
  if (is_udp()) return fmt::format("udp://{}:{}", HostOf(peer.gid), peer.lid);
  Gid gid = peer.gid;
  const uint16_t port_lid = kind_ == Kind::kInfiniband ? Replace(gid, kPortLidAt, displaced_) : 0;
  return fmt::format("rdma://{}:{}/0/{}", HostOf(gid), port_lid,
                     (peer.number & kHighBits) | peer.lid);
}

}  // namespace mprud::preload
