// How one connection's datagrams get to its peer.
//
// With UD the route is in each work request, and not in the queue pair. So a path is only a sending
// queue pair of the endpoint's, an address handle with a flow label, and the number of the peer's
// shared queue. Both ends number the paths alike.

#ifndef MPRUD_CORE_TRANSPORT_QUEUES_ROUTES_H_
#define MPRUD_CORE_TRANSPORT_QUEUES_ROUTES_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/base/index_set.h"
#include "core/base/prefetch.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/event.h"
#include "core/transport/queues/ports.h"
#include "core/wire/endpoint_address.h"
#include "core/wire/format.h"

namespace mprud {

class Routes {
 public:
  struct Kind {
    // NOLINTNEXTLINE(google-explicit-constructor): most types belong to no stream.
    Kind(wire::Type of_type, wire::Channel of_channel = {}) : type(of_type), channel(of_channel) {}

    wire::Type type;
    wire::Channel channel;
    bool is_urgent = type == wire::Type::kReport;  // It takes the queue that data does not.
  };

  Routes(Ports& ports, ConnectionId local, uint32_t paths, std::span<const Contact> peer,
         uint8_t priority);
  Routes(const Routes&) = delete;
  Routes& operator=(const Routes&) = delete;
  ~Routes();

  // Slow. Makes the address handles that are still missing.
  Status Open(IndexSet paths);

  // Those of the first paths, which may have been moved round a fault. Among more paths than these,
  // one will get through with any label.
  using Labels = std::array<uint32_t, 8>;
  Labels labels() const;

  // After an idle time. A control datagram then makes the handle that it needs, so that a probe
  // does not cost one for every path. The other paths get the same labels each time, whose handles
  // a device may have kept.
  void OpenOnDemand(const Labels& labels);

  // Slow. As Open(), with those labels.
  [[gnu::cold]] bool Reopen(uint32_t path);

  // Slow. Moves the path to another flow label, and so perhaps round a fault.
  void Relabel(uint32_t path);
  SlowCalls& slow_calls() { return ports_.slow_calls; }

  // Slow. Leads every path to another address of the peer's one contact.
  Status Aim(const verbs::Address& destination);

  // Before any path has been opened. The transmitter has that priority.
  void SetPriority(uint8_t priority);

  void set_peer(ConnectionId peer) { peer_ = peer; }

  verbs::Seals* seals() const { return ports_.seals; }
  ConnectionId local() const { return local_; }
  ConnectionId peer() const { return peer_; }
  std::vector<Contact> contacts() const;  // The peer's.
  uint8_t priority() const { return routes_.front().route.priority; }
  Transmitter& transmitter() const { return ports_.transmitter; }
  uint64_t ticket() const { return transmitter().ticket(); }
  uint32_t size() const { return static_cast<uint32_t>(routes_.size()); }
  IndexSet all() const { return IndexSet::Below(size()); }
  uint32_t local_port(uint32_t path) const { return routes_[path].route.port; }
  bool is_port_up(uint32_t path) const { return ports_.is_up[local_port(path)]; }
  IndexSet LocalPorts(IndexSet paths) const;
  IndexSet standby() const;  // The paths that wait until others fail.
  IndexSet OnLocalPort(uint32_t port) const;
  IndexSet ToSamePortAs(uint32_t path) const { return routes_[path].siblings; }
  IndexSet ToSameContactAs(uint32_t path) const;
  const verbs::Address& destination(uint32_t path) const { return routes_[path].route.destination; }
  Rate UsualRate() const;  // Of the local ports, without those that only stand by.
  bool is_ipv4(uint32_t path) const { return ipv4_.Contains(path); }

  SendQueue& queue(uint32_t path) const { return *routes_[path].queue; }
  SendQueue& report_queue(uint32_t path) const { return *routes_[path].report_queue; }
  const verbs::AddressHandle* handle(uint32_t path) const { return routes_[path].handle.get(); }
  wire::Origin origin(uint32_t path) const;

  // A control datagram. False if the queue has no room for it.
  bool Send(Kind kind, uint32_t path, wire::Bytes body = {}, wire::Bytes tail = {});

  // Slow. The same at the highest priority, with an address handle of its own.
  void SendOverLifeline(wire::Type type, uint32_t path, wire::Bytes body, wire::Bytes tail = {});

  void SendPing(uint32_t path, bool is_answer, bool over_lifeline);

  // A control datagram, with so many zeros after it that it has `bytes` in all.
  bool SendPadded(Kind kind, uint32_t path, wire::Bytes body, uint32_t bytes);

  // The caller has checked for room, has opened the path, and may add a second entry.
  verbs::SendRequest& Stage(Kind kind, uint32_t path, wire::Bytes body, wire::Bytes tail = {}) {
    const Staged staged = StageRoom(kind, path, body.size() + tail.size());
    wire::PutBytes(wire::PutBytes(staged.body, body), tail);
    return staged.request;
  }
  Staged StageRoom(Kind kind, uint32_t path, size_t bytes) {
    const PathRoute& route = routes_[path];
    return StageDatagram(
        QueueFor(kind, path), {route.handle.get(), route.shared_queue, peer_.index},
        {kind.type, wire::kVersion, static_cast<uint8_t>(path), kind.channel, peer_.token}, bytes);
  }

  void Prefetch(uint32_t path) const { PrefetchObject(&routes_[path]); }

 private:
  struct PathRoute {
    SendQueue* queue;
    SendQueue* report_queue;
    std::unique_ptr<verbs::AddressHandle> handle;
    uint32_t shared_queue;
    uint8_t peer_port;
    IndexSet siblings;
    verbs::Route route;
  };

  SendQueue& QueueFor(Kind kind, uint32_t path) const {
    return kind.is_urgent ? report_queue(path) : queue(path);
  }
  bool HasRoom(Kind kind, uint32_t path, size_t bytes);
  Status MakeHandle(PathRoute& route, uint32_t flow_label);
  Result<std::unique_ptr<verbs::AddressHandle>> NewHandle(const verbs::Route& route);

  Ports& ports_;
  ConnectionId local_;
  ConnectionId peer_;
  std::vector<PathRoute> routes_;
  IndexSet ipv4_;
  uint8_t contacts_;
  bool opens_on_demand_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_QUEUES_ROUTES_H_
