// Hands a queue pair's sends to the kernel. Datagrams of one size for one queue pair go as a
// bundle, which is cut up as late as can be (UDP_SEGMENT), and many bundles go in one call.
//
// What the network refuses is lost, as on a wire. Only a full socket makes a send wait.

#ifndef MPRUD_BACKENDS_UDP_SENDER_H_
#define MPRUD_BACKENDS_UDP_SENDER_H_

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/soft/queues.h"
#include "backends/udp/header.h"
#include "backends/udp/socket.h"
#include "core/verbs/device.h"

namespace mprud::udp {

struct AddressHandle final : verbs::AddressHandle {
  std::shared_ptr<Socket> socket;
  SocketAddress destination{};

  // What sending has shown about the route.
  mutable bool takes_bundles = true;
  mutable bool has_shrunk = false;
};

class Sender {
 public:
  struct Source {
    uint16_t lid;
    uint32_t mtu;
  };

  // Carries out the posted sends. If some must wait, returns the socket that is full.
  const Socket* Drain(soft::QueuePair& queue_pair, const Source& source);

  void set_trusted_mtu(uint32_t mtu) { trusted_mtu_ = mtu; }

 private:
  static constexpr size_t kMostDatagrams = 128;
  static constexpr size_t kMostBundles = 64;

  struct Bundle {
    uint32_t datagrams;
    uint32_t datagram_bytes;  // With the header. The last may have fewer.
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(uint16_t))> control;
  };

  size_t Gather(const soft::QueuePair& queue_pair, const Source& source);
  void Describe(size_t bundle, const AddressHandle& handle);
  bool CanTryAgain(const AddressHandle& handle, int error) const;
  bool IsTrusted(const Bundle& bundle) const {
    return bundle.datagram_bytes <= kHeaderBytes + trusted_mtu_;
  }

  uint32_t trusted_mtu_ = 0;
  std::array<Header, kMostDatagrams> headers_{};
  std::array<iovec, kMostDatagrams * (1 + verbs::kMaxEntries)> stretches_{};
  std::array<Bundle, kMostBundles> bundles_{};
  std::array<mmsghdr, kMostBundles> messages_{};
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_SENDER_H_
