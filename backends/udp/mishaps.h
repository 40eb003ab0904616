// What the system says about datagrams that did not arrive, kept as the device's events.

#ifndef MPRUD_BACKENDS_UDP_MISHAPS_H_
#define MPRUD_BACKENDS_UDP_MISHAPS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/udp/source_ports.h"
#include "core/verbs/device.h"

namespace mprud::udp {

class Mishaps {
 public:
  Mishaps() { events_.reserve(kMostEvents); }

  // Empties the socket's queue of errors, and returns whether any had come from the network. Only
  // "port unreachable" becomes an event: where a host or a network is, another path may work.
  bool Collect(const SourcePort& source);

  // This host would not send it, for the reason that the errno gives.
  void OnUnsent(const verbs::SendRequest& send, int error);

  bool empty() const { return events_.empty(); }
  size_t Take(std::span<verbs::DeviceEvent> out);

 private:
  // More are dropped. The datagram will be sent again, and meet the same.
  static constexpr size_t kMostEvents = 256;

  void Keep(const verbs::DeviceEvent& event);

  std::vector<verbs::DeviceEvent> events_;
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_MISHAPS_H_
