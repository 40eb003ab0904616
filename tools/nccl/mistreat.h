// A bad network for MPRUD's UDP device that needs no privilege. The device sends only by
// sendmmsg(), so a program defines that, and calls this.

#ifndef MPRUD_TOOLS_NCCL_MISTREAT_H_
#define MPRUD_TOOLS_NCCL_MISTREAT_H_

#include <netinet/udp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mprud::nccl::driver {

// Loses `percent` of the datagrams, doubles as many, and sends as many after the rest of their
// bundle.
inline void SendBadly(int socket, msghdr& bundle, uint32_t percent) {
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
    sendto(socket, datagram.data(), datagram.size(), 0, static_cast<sockaddr*>(bundle.msg_name),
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

#endif  // MPRUD_TOOLS_NCCL_MISTREAT_H_
