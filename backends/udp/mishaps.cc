#include "backends/udp/mishaps.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <ctime>

// It needs <ctime> first.
#include <linux/errqueue.h>

#include "backends/os/socket_address.h"
#include "backends/udp/address_handle.h"
#include "backends/udp/header.h"

namespace mprud::udp {
namespace {

constexpr int kMostErrorsInCall = 1024;
constexpr size_t kLongestQuote = 1280;  // That of ICMPv6.

sock_extended_err ErrorIn(msghdr& message) {
  sock_extended_err error{};
  for (cmsghdr* control = CMSG_FIRSTHDR(&message); control != nullptr;
       control = CMSG_NXTHDR(&message, control)) {
    if (control->cmsg_type == (control->cmsg_level == SOL_IP ? IP_RECVERR : IPV6_RECVERR)) {
      std::memcpy(&error, CMSG_DATA(control), sizeof(error));
    }
  }
  return error;
}

}  // namespace

bool Mishaps::Collect(const SourcePort& source) {
  bool any = false;
  for (int i = 0; i < kMostErrorsInCall; ++i) {
    os::SocketAddress destination{};
    std::array<std::byte, kLongestQuote> quote;  // NOLINT(*-member-init): recvmsg() fills it.
    iovec space{quote.data(), quote.size()};
    alignas(cmsghdr)
        std::array<std::byte, CMSG_SPACE(sizeof(sock_extended_err) + sizeof(os::SocketAddress))>
            control{};
    msghdr message{.msg_name = &destination,
                   .msg_namelen = sizeof(destination),
                   .msg_iov = &space,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
    const ssize_t bytes = recvmsg(source.socket().descriptor(), &message, MSG_ERRQUEUE);
    if (bytes < 0) break;
    const sock_extended_err error = ErrorIn(message);
    if (error.ee_origin != SO_EE_ORIGIN_ICMP && error.ee_origin != SO_EE_ORIGIN_ICMP6) continue;
    any = true;
    if (error.ee_errno != ECONNREFUSED) continue;
    for (auto one = Unpack(std::span(quote).first(bytes)); one; one = Unpack(one->rest)) {
      verbs::DeviceEvent event{.kind = verbs::DeviceEvent::Kind::kRefused,
                               .port = source.port(),
                               .destination = destination.address(),
                               .remote_queue_pair = one->header.queue_pair,
                               .immediate = one->header.immediate};
      event.quote_length = static_cast<uint32_t>(std::min(one->payload.size(), event.quote.size()));
      std::copy_n(one->payload.begin(), event.quote_length, event.quote.begin());
      Keep(event);
    }
  }
  // One that found the queue full is pending all the same, until it is asked for.
  int pending = 0;
  socklen_t size = sizeof(pending);
  getsockopt(source.socket().descriptor(), SOL_SOCKET, SO_ERROR, &pending, &size);
  return any || pending != 0;
}

void Mishaps::OnUnsent(const verbs::SendRequest& send, int error) {
  verbs::DeviceEvent event{.kind = verbs::DeviceEvent::Kind::kUnsent,
                           .port = HandleOf(send).source->port(),
                           .destination = HandleOf(send).destination.address(),
                           .remote_queue_pair = send.remote_queue_pair,
                           .immediate = send.immediate,
                           .error = error};
  for (const verbs::SendEntry& entry : std::span(send.entries).first(send.entry_count)) {
    const size_t bytes = std::min<size_t>(entry.length, event.quote.size() - event.quote_length);
    std::copy_n(entry.address, bytes, event.quote.begin() + event.quote_length);
    event.quote_length += static_cast<uint8_t>(bytes);
  }
  Keep(event);
}

void Mishaps::Keep(const verbs::DeviceEvent& event) {
  if (events_.size() < kMostEvents) events_.push_back(event);
}

size_t Mishaps::Take(std::span<verbs::DeviceEvent> out) {
  const auto count = static_cast<ptrdiff_t>(std::min(out.size(), events_.size()));
  std::copy_n(events_.begin(), count, out.begin());
  events_.erase(events_.begin(), events_.begin() + count);
  return count;
}

}  // namespace mprud::udp
