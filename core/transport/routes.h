// How one connection's datagrams get to its peer: for each path a sending queue pair, an address
// handle and the peer's shared queue. Both ends number the paths alike.

#ifndef MPRUD_CORE_TRANSPORT_ROUTES_H_
#define MPRUD_CORE_TRANSPORT_ROUTES_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/base/index_set.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/event.h"
#include "core/transport/resources.h"
#include "core/wire/endpoint_address.h"
#include "core/wire/format.h"

namespace mprud {

class Routes {
 public:
  Routes(Resources& resources, ConnectionId local, uint32_t paths, std::span<const Contact> peer);
  Routes(const Routes&) = delete;
  Routes& operator=(const Routes&) = delete;
  ~Routes();

  // Slow. Makes the address handles that are still missing.
  Status Open(IndexSet paths);

  // Slow. Moves the path to another flow label, and so perhaps round a fault.
  void Relabel(uint32_t path);

  void set_peer(ConnectionId peer) { peer_ = peer; }

  uint32_t size() const { return static_cast<uint32_t>(routes_.size()); }
  IndexSet all() const { return IndexSet::Below(size()); }
  uint32_t local_port(uint32_t path) const { return routes_[path].route.port; }
  IndexSet OnLocalPort(uint32_t port) const;
  IndexSet ToSamePortAs(uint32_t path) const { return routes_[path].siblings; }
  Rate local_rate() const;
  bool is_ipv4(uint32_t path) const { return ipv4_.Contains(path); }

  SendQueue& queue(uint32_t path) const { return *routes_[path].queue; }
  SendQueue& report_queue(uint32_t path) const { return *routes_[path].report_queue; }
  const verbs::AddressHandle* handle(uint32_t path) const { return routes_[path].handle.get(); }
  wire::Origin origin(uint32_t path) const;

  // A control datagram. False if the queue has no room for it.
  bool Send(wire::Type type, uint32_t path, wire::Bytes body = {}, wire::Bytes tail = {});

  // The caller has checked for room, and may add a second entry.
  verbs::SendRequest& Stage(wire::Type type, uint32_t path, wire::Bytes body,
                            wire::Bytes tail = {}) {
    const PathRoute& route = routes_[path];
    return StageDatagram(
        QueueFor(type, path), {route.handle.get(), route.shared_queue, peer_.index},
        {type, wire::kVersion, static_cast<uint8_t>(path), 0, peer_.token}, body, tail);
  }

 private:
  struct PathRoute {
    SendQueue* queue;
    SendQueue* report_queue;
    std::unique_ptr<verbs::AddressHandle> handle;
    uint32_t shared_queue;
    IndexSet siblings;
    verbs::Route route;
  };

  SendQueue& QueueFor(wire::Type type, uint32_t path) const {
    return type == wire::Type::kReport ? report_queue(path) : queue(path);
  }
  Status MakeHandle(PathRoute& route);

  Resources& resources_;
  ConnectionId local_;
  ConnectionId peer_;
  std::vector<PathRoute> routes_;
  IndexSet ipv4_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_ROUTES_H_
