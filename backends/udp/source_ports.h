// The sending sockets of one address. Each has a source port of its own, which switches hash.
//
// Flow labels get sockets of their own while the process has descriptors to spare, and share them
// beyond that. Priorities keep apart as long as they can, since a socket that a low one has filled
// would hold up a high one.
//
// A socket can have a twin, which has the same port and is connected to one busy destination. That
// spares the kernel a search for the route in each send. The first stays unconnected, since only so
// does it hear of its other destinations' errors.

#ifndef MPRUD_BACKENDS_UDP_SOURCE_PORTS_H_
#define MPRUD_BACKENDS_UDP_SOURCE_PORTS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "backends/os/fork.h"
#include "backends/udp/socket.h"
#include "core/base/result.h"
#include "core/verbs/device.h"

namespace mprud::udp {

// A sending socket. The device's epoll descriptor tells of its errors, and gives its address.
class SourcePort {
 public:
  SourcePort(std::unique_ptr<Socket> socket, uint32_t port, const os::UnsharedDescriptor& poller,
             bool is_extra);
  SourcePort(const SourcePort&) = delete;
  SourcePort& operator=(const SourcePort&) = delete;
  ~SourcePort();

  const Socket& socket() const { return *socket_; }
  uint32_t port() const { return port_; }  // Of the device.
  bool is_connected() const { return first_ != nullptr; }

  // The first class that is named becomes the socket's own, which its datagrams need not state.
  void Prefer(uint8_t traffic_class, bool is_ipv4) {
    if (!socket_->traffic_class()) socket_->SetTrafficClass(traffic_class, is_ipv4);
  }

  // With `departures`, the poller also tells of each datagram that leaves the host. False, with
  // errno set, if it will not.
  bool Watch(bool departures);

  // False if it stays, as it does while departures are watched.
  bool Unwatch();
  bool is_watched() const { return events_ != 0; }

 private:
  friend class SourcePorts;

  std::unique_ptr<Socket> socket_;
  uint32_t port_;
  const os::UnsharedDescriptor& poller_;
  bool is_extra_;  // It counts towards the share of the process's descriptors.
  uint32_t events_ = 0;
  std::weak_ptr<SourcePort> twin_;

  // Of a twin.
  std::shared_ptr<SourcePort> first_;
  verbs::Address destination_;
};

class SourcePorts {
 public:
  // It opens one socket at once and keeps it, so that there is always a way to send.
  static Result<SourcePorts> Open(const Local& local, uint32_t port,
                                  const os::UnsharedDescriptor& poller);

  // A label keeps its socket for as long as that is open.
  std::shared_ptr<SourcePort> For(uint32_t flow_label, uint8_t priority);

  // The twin of one that For() gave. Null if there can be none for this destination now.
  std::shared_ptr<SourcePort> TwinOf(const std::shared_ptr<SourcePort>& first,
                                     const os::SocketAddress& destination);

  // One whose datagrams wait in a queue of this host, or null.
  std::shared_ptr<SourcePort> FindQueued() const;

 private:
  static constexpr size_t kLabels = 256;  // For each priority. Flow labels share them.
  static constexpr size_t kFew = 4;       // Enough for a connection's paths, by default.

  using Weak = std::vector<std::weak_ptr<SourcePort>>;

  SourcePorts(Local local, uint32_t port, const os::UnsharedDescriptor& poller);

  std::shared_ptr<SourcePort> Add(std::unique_ptr<Socket> socket, uint8_t priority);
  std::shared_ptr<SourcePort> Choose(uint8_t priority);

  Local local_;
  uint32_t port_;
  const os::UnsharedDescriptor* poller_;
  std::shared_ptr<SourcePort> first_;
  bool is_first_taken_ = false;
  Weak by_label_{verbs::kPriorities * kLabels};
  std::array<Weak, verbs::kPriorities> by_priority_;
  Weak all_;
  size_t turn_ = 0;

  // Those last asked for stay open, the newest first. A ping's handle goes as soon as it is sent,
  // and a refusal of it needs a socket to come back to.
  std::array<std::shared_ptr<SourcePort>, kFew> recent_;
};

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_SOURCE_PORTS_H_
