#include "tools/nccl/mistreat.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mprud::nccl::driver {

void SendBadly(int socket, msghdr& bundle, uint32_t percent) {
  std::string bytes;
  for (const iovec& part : std::span(bundle.msg_iov, bundle.msg_iovlen)) {
    bytes.append(static_cast<const char*>(part.iov_base), part.iov_len);
  }
  uint16_t size = UINT16_MAX;
  for (cmsghdr* note = CMSG_FIRSTHDR(&bundle); note != nullptr; note = CMSG_NXTHDR(&bundle, note)) {
    if (note->cmsg_level != SOL_UDP || note->cmsg_type != UDP_SEGMENT) continue;
    std::memcpy(&size, CMSG_DATA(note), sizeof size);
  }
  const auto send = [&](std::string_view datagram) {
    syscall(SYS_sendto, socket, datagram.data(), datagram.size(), 0, bundle.msg_name,
            bundle.msg_namelen);
  };
  thread_local std::minstd_rand random{std::random_device()()};
  std::vector<std::string_view> late;
  for (size_t at = 0; at < bytes.size(); at += size) {
    const std::string_view datagram(&bytes[at], std::min<size_t>(size, bytes.size() - at));
    const auto fate = random() % 100 / percent;  // 0 lost, 1 late, 2 doubled.
    if (fate == 1 || fate == 2) late.push_back(datagram);
    if (fate >= 2) send(datagram);
  }
  std::ranges::for_each(late, send);
}

}  // namespace mprud::nccl::driver

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name,readability-identifier-naming)
extern "C" ssize_t sendto(int socket, const void* bytes, size_t length, int flags,
                          const sockaddr* to, socklen_t to_length) {
  int protocol = 0;
  socklen_t size = sizeof protocol;
  if (getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) != 0 ||
      protocol != IPPROTO_UDP) {
    return syscall(SYS_sendto, socket, bytes, length, flags, to, to_length);
  }
  iovec part{const_cast<void*>(bytes), length};
  mmsghdr bundle{.msg_hdr = {.msg_name = const_cast<sockaddr*>(to),
                             .msg_namelen = to_length,
                             .msg_iov = &part,
                             .msg_iovlen = 1}};
  return sendmmsg(socket, &bundle, 1, flags) == 1 ? static_cast<ssize_t>(length) : -1;
}
