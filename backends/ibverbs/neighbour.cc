#include "backends/ibverbs/neighbour.h"

#include <linux/neighbour.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <bit>
#include <cerrno>
#include <map>
#include <string>
#include <string_view>

#include "backends/os/descriptor.h"

namespace mprud::ibverbs {
namespace {

using Attributes = std::map<uint16_t, std::string>;

template <typename T>
std::string Pack(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

template <typename T>
T Unpack(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(value));
  return value;
}

std::string PackAddress(const verbs::Gid& gid) {
  return Pack(gid).substr(verbs::Ipv4FromGid(gid) ? sizeof(gid) - sizeof(in_addr) : 0);
}

uint8_t FamilyOf(std::string_view address) {
  return address.size() == sizeof(in_addr) ? AF_INET : AF_INET6;
}

// Puts one question to the kernel, and replaces the arguments by its answer. Returns an errno.
template <typename Body>
int AskKernel(uint16_t type, Body& body, Attributes& attributes) {
  std::string text = Pack(body);
  for (const auto& [kind, value] : attributes) {
    text += Pack(rtattr{static_cast<uint16_t>(RTA_LENGTH(value.size())), kind}) + value;
  }
  text =
      Pack(nlmsghdr{static_cast<uint32_t>(NLMSG_LENGTH(text.size())), type, NLM_F_REQUEST}) + text;
  const os::Descriptor kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  if (!kernel.valid() || send(kernel.get(), text.data(), text.size(), 0) < 0) return errno;
  text.resize(4096);
  const ssize_t size = recv(kernel.get(), text.data(), text.size(), MSG_DONTWAIT);
  if (size < 0) return errno;
  std::string_view rest(text.data(), size);
  const auto skip = [&rest](size_t bytes) { rest.remove_prefix(std::min(bytes, rest.size())); };
  const bool failed = Unpack<nlmsghdr>(rest).nlmsg_type == NLMSG_ERROR;
  skip(sizeof(nlmsghdr));
  if (failed) return -Unpack<int>(rest);
  body = Unpack<Body>(rest);
  skip(sizeof(body));
  attributes.clear();
  for (rtattr next{}; (next = Unpack<rtattr>(rest)).rta_len >= sizeof(next);
       skip(RTA_ALIGN(next.rta_len))) {
    attributes[next.rta_type] = rest.substr(0, next.rta_len).substr(sizeof(next));
  }
  return 0;
}

}  // namespace

Neighbour FindNeighbour(const Hop& hop) {
  std::string next = PackAddress(hop.destination);
  const auto bits = static_cast<uint8_t>(8 * next.size());
  rtmsg route{.rtm_family = FamilyOf(next), .rtm_dst_len = bits, .rtm_src_len = bits};
  Attributes found = {
      {RTA_DST, next}, {RTA_SRC, PackAddress(hop.source)}, {RTA_OIF, Pack(hop.interface)}};
  if (AskKernel(RTM_GETROUTE, route, found) != 0) return Neighbour::kNoVerdict;
  if (route.rtm_type == RTN_LOCAL) return Neighbour::kKnown;
  if (found.contains(RTA_GATEWAY)) next = found[RTA_GATEWAY];
  if (found.contains(RTA_VIA)) next = found[RTA_VIA].substr(sizeof(rtvia));

  ndmsg entry{.ndm_family = FamilyOf(next), .ndm_ifindex = Unpack<int>(found[RTA_OIF])};
  found = {{NDA_DST, next}};
  if (const int error = AskKernel(RTM_GETNEIGH, entry, found); error != 0) {
    return error == ENOENT ? Neighbour::kAwaited : Neighbour::kNoVerdict;
  }
  const bool has_address = (entry.ndm_state & ~(NUD_INCOMPLETE | NUD_FAILED)) != 0;
  return has_address ? Neighbour::kKnown : Neighbour::kAwaited;
}

bool CallNeighbour(const Hop& hop) {
  constexpr uint16_t kDiscardPort = 9;
  const auto address_of = [&hop](const verbs::Gid& gid, uint16_t port) {
    if (const auto ipv4 = verbs::Ipv4FromGid(gid)) {
      return Pack(sockaddr_in{AF_INET, htons(port), {htonl(*ipv4)}});
    }
    return Pack(
        sockaddr_in6{AF_INET6, htons(port), 0, std::bit_cast<in6_addr>(gid), hop.interface});
  };
  const std::string from = address_of(hop.source, 0);
  const std::string to = address_of(hop.destination, kDiscardPort);
  const os::Descriptor caller(
      socket(FamilyOf(PackAddress(hop.source)), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return caller.valid() &&
         setsockopt(caller.get(), SOL_SOCKET, SO_BINDTOIFINDEX, &hop.interface,
                    sizeof(hop.interface)) == 0 &&
         bind(caller.get(), reinterpret_cast<const sockaddr*>(from.data()),
              static_cast<socklen_t>(from.size())) == 0 &&
         sendto(caller.get(), "", 0, 0, reinterpret_cast<const sockaddr*>(to.data()),
                static_cast<socklen_t>(to.size())) == 0;
}

}  // namespace mprud::ibverbs
