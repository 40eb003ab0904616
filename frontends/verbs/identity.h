// How a queue pair's GID, LID and number lead to its endpoint. Programs exchange nothing else.
//
// They spell the first entry of the endpoint's address. The GID is that entry's. The LID is the
// UDP port, or over RDMA the low 16 bits of the shared queue's number, whose high 8 bits are those
// of every queue pair's number. An InfiniBand port's own LID travels inside the GID's prefix.
// On Ethernet many programs drop the LID, so an IPv4 GID, which has room, repeats it.
//
// Where the address is a choice among a host's IPv4 addresses, any one of which may be what reaches
// it, the first eight bytes of the GID hold the second and the third.

#ifndef MPRUD_FRONTENDS_VERBS_IDENTITY_H_
#define MPRUD_FRONTENDS_VERBS_IDENTITY_H_

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mprud::preload {

using Gid = std::array<uint8_t, 16>;

// Names a queue pair among all hosts. It is sent as it is, so it has no padding.
struct Name {
  Gid gid{};
  uint32_t lid = 0;
  uint32_t number = 0;

  friend auto operator<=>(const Name&, const Name&) = default;
};

class Identity {
 public:
  // Nothing if the text is no endpoint's address.
  static std::optional<Identity> Of(std::string_view address);

  // What programs are told.
  Gid gid() const;
  uint16_t lid() const { return static_cast<uint16_t>(own_.lid); }

  bool is_udp() const { return kind_ == Kind::kUdp; }

  Name NameOf(uint16_t index) const { return {own_.gid, own_.lid, own_.number | index}; }

  // The same for all queue pairs of an endpoint, and AddressOf() takes it too.
  static Name EndpointOf(const Name& name);

  // The queue pair that a program means. With no GID it is on this host. Nothing if no LID is
  // known.
  std::optional<Name> Locate(const Gid& gid, uint16_t lid, uint32_t number) const;

  // An address that reaches the peer's endpoint over one path.
  std::string AddressOf(const Name& peer) const;

 private:
  enum class Kind : uint8_t { kUdp, kRoce, kInfiniband };

  bool IsIpv4(const Gid& gid) const;

  Kind kind_ = Kind::kUdp;
  bool may_hold_others_ = false;  // GIDs are of UDP over IPv4.
  Name own_;
  uint16_t displaced_ = 0;  // The part of an InfiniBand prefix where the port's LID stands.
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_IDENTITY_H_
