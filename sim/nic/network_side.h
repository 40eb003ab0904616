// A NIC as a network sees it. The network takes a datagram whenever the wire is free for one, so
// nothing queues between the two.

#ifndef MPRUD_SIM_NIC_NETWORK_SIDE_H_
#define MPRUD_SIM_NIC_NETWORK_SIDE_H_

#include <cstdint>
#include <functional>

#include "core/base/units.h"
#include "sim/nic/config.h"
#include "sim/nic/datagram.h"

namespace mprud::sim {

class NetworkSide {
 public:
  virtual ~NetworkSide() = default;

  // Called when NextTransmit(port) may have come forward. It should only arrange a later
  // Transmit(). May be empty.
  virtual void set_on_send_posted(std::function<void(uint32_t port)> callback) = 0;

  // When Transmit() may next have work: now, a later time, or kNever.
  virtual Time NextTransmit(uint32_t port) const = 0;

  // Overwrites all of `out` with the next datagram. Returns false if none is due.
  virtual bool Transmit(uint32_t port, Datagram& out) = 0;

  virtual Arrival Receive(uint32_t port, const Datagram& datagram) = 0;

  // A port that is down cannot send; whether anything still arrives is up to the network.
  virtual void SetPortActive(uint32_t port, bool active) = 0;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_NETWORK_SIDE_H_
