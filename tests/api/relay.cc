#include "tests/api/relay.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

namespace mprud::api_test {

Relay::Relay(const std::string& server, uint32_t period)
    : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in own{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  server_ = own;
  server_.sin_port = htons(static_cast<uint16_t>(std::stoi(server.substr(server.rfind(':') + 1))));
  socklen_t length = sizeof own;
  const int on = 1;
  if (bind(socket_.get(), reinterpret_cast<sockaddr*>(&own), length) != 0 ||
      getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&own), &length) != 0 ||
      setsockopt(socket_.get(), IPPROTO_IP, IP_RECVTOS, &on, sizeof on) != 0) {
    throw std::system_error(errno, std::generic_category(), "the relay's socket");
  }
  address_ = "udp://127.0.0.1:" + std::to_string(ntohs(own.sin_port));
  thread_ = std::thread([this, period] { Run(period); });
}

Relay::~Relay() {
  stopping_ = true;
  thread_.join();
}

void Relay::Run(uint32_t period) {
  std::string late;
  for (uint64_t dice = 1; !stopping_;) {
    std::string datagram = Take();
    if (datagram.empty()) continue;
    dice = dice * 6364136223846793005 + 1442695040888963407;
    const uint64_t fate = period != 0 ? (dice >> 33) % period : 3;
    if (fate < 3) ++harmed_;
    if (fate == 1) Pass(datagram);
    if (fate == 2) std::swap(datagram, late);
    if (fate != 0 && !datagram.empty()) Pass(datagram);
  }
}

std::string Relay::Take() {
  pollfd watched{socket_.get(), POLLIN, 0};
  if (poll(&watched, 1, 10) != 1) return {};
  std::array<char, 1 << 16> bytes;  // NOLINT(*-member-init): recvmsg() fills it.
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec vector{bytes.data(), bytes.size()};
  msghdr message{.msg_iov = &vector,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t size = recvmsg(socket_.get(), &message, MSG_DONTWAIT);
  if (size <= 0) return {};
  if (cmsghdr* header = CMSG_FIRSTHDR(&message)) classes_ |= 1U << (*CMSG_DATA(header) >> 5);
  return {bytes.data(), static_cast<size_t>(size)};
}

void Relay::Pass(const std::string& datagram) {
  sendto(socket_.get(), datagram.data(), datagram.size(), 0,
         reinterpret_cast<const sockaddr*>(&server_), sizeof server_);
}

}  // namespace mprud::api_test
