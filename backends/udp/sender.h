// Hands queue pairs' sends to the kernel, as many of one route as it can in one call.
//
// A send waits while its socket or the host's queue is full. One that is too long for its route
// vanishes, as on a wire. Any other that the host refuses is lost too, and an event says why.

#ifndef MPRUD_BACKENDS_UDP_SENDER_H_
#define MPRUD_BACKENDS_UDP_SENDER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "backends/soft/queues.h"
#include "backends/udp/address_handle.h"
#include "backends/udp/busy_sources.h"
#include "backends/udp/mishaps.h"
#include "backends/udp/packer.h"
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
    SourcePorts& ports;
  };

  Sender(Mishaps& mishaps, BusySources& busy) : mishaps_(mishaps), busy_(busy) {}

  using QueuePairs = std::span<soft::QueuePair* const>;

  // Carries out the posted sends of the first, or as many as need not wait. The others' oldest
  // sends go along if they take the same route.
  Obstacle Drain(QueuePairs queue_pairs, const Source& source);

 private:
  struct Gathered {
    soft::QueuePair* owner;
    const verbs::SendRequest* send;
  };

  void Gather(QueuePairs queue_pairs, const Source& source, size_t most);
  int Transmit(const AddressHandle& handle);

  Mishaps& mishaps_;
  BusySources& busy_;
  Packer packer_;
  std::array<Gathered, Packer::kMostDatagrams> gathered_{};
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_SENDER_H_
