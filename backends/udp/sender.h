// Hands a queue pair's sends to the kernel. Datagrams of one size for one queue pair go as a
// bundle, which is cut up as late as can be (UDP_SEGMENT), and many bundles go in one call.
//
// A send waits while its socket or the host's queue is full. One that is too long for its route
// vanishes, as on a wire. Any other that the host refuses is lost too, and an event says why.

#ifndef MPRUD_BACKENDS_UDP_SENDER_H_
#define MPRUD_BACKENDS_UDP_SENDER_H_

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/soft/queues.h"
#include "backends/udp/address_handle.h"
#include "backends/udp/header.h"
#include "backends/udp/mishaps.h"
#include "backends/udp/source_ports.h"
#include "core/base/units.h"
#include "core/verbs/device.h"

namespace mprud::udp {

// What the sends of a queue pair wait for: that a datagram of this socket leaves the host.
struct Obstacle {
  explicit operator bool() const { return source != nullptr; }

  // False if trying again would only copy the datagrams in vain.
  bool MayHaveGone() const;

  std::shared_ptr<SourcePort> source;
  int queued_bytes = 0;  // Zero if trying again costs nothing.
  Time until = kNever;
};

class Sender {
 public:
  struct Source {
    uint16_t lid;
    uint32_t mtu;
    const SourcePorts& ports;
  };

  explicit Sender(Mishaps& mishaps) : mishaps_(mishaps) {}

  // Carries out the posted sends, or as many as need not wait.
  Obstacle Drain(soft::QueuePair& queue_pair, const Source& source);

 private:
  static constexpr size_t kMostDatagrams = 128;
  static constexpr size_t kMostBundles = 64;

  struct Bundle {
    uint32_t datagrams;
    uint32_t datagram_bytes;  // With the header. The last may have fewer.
    alignas(cmsghdr) std::array<std::byte, 2 * CMSG_SPACE(sizeof(int))> control;
  };

  size_t Gather(const soft::QueuePair& queue_pair, const Source& source, size_t most);
  void Describe(size_t bundle, const AddressHandle& handle);
  int Transmit(const AddressHandle& handle, size_t bundles);

  Mishaps& mishaps_;
  std::array<Header, kMostDatagrams> headers_{};
  std::array<iovec, kMostDatagrams * (1 + verbs::kMaxEntries)> stretches_{};
  std::array<Bundle, kMostBundles> bundles_{};
  std::array<mmsghdr, kMostBundles> messages_{};
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_SENDER_H_
