#include "core/transport/queues/routes.h"

#include <algorithm>
#include <utility>

namespace mprud {

Routes::Routes(Ports& ports, ConnectionId local, uint32_t paths, std::span<const Contact> peer,
               uint8_t priority)
    : ports_(ports),
      local_(local),
      contacts_(static_cast<uint8_t>(std::min<size_t>(paths, peer.size()))) {
  const std::vector<Contact>& own = ports.address.contacts;
  routes_.reserve(paths);
  for (uint32_t path = 0; path < paths; ++path) {
    const Contact& from = own[path % own.size()];
    const Contact& to = peer[path % peer.size()];
    if (verbs::Ipv4FromGid(from.address.gid)) ipv4_.Insert(path);
    IndexSet siblings;
    for (const uint32_t other : IndexSet::Below(paths)) {
      if (peer[other % peer.size()].port == to.port) siblings.Insert(other);
    }
    routes_.push_back({.shared_queue = to.shared_queue,
                       .peer_port = to.port,
                       .siblings = siblings,
                       .route = {from.port, from.address, to.address}});
  }
  SetPriority(priority);
}

void Routes::SetPriority(uint8_t priority) {
  for (const uint32_t path : all()) {
    PathRoute& route = routes_[path];
    route.queue = &ports_.transmitter.queue(route.route.port, path, priority);
    route.report_queue = &ports_.transmitter.report_queue(route.route.port, path, priority);
    route.route.priority = priority;
  }
}

Routes::~Routes() {
  for (PathRoute& route : routes_) ports_.transmitter.Retire(std::move(route.handle));
}

Status Routes::Open(IndexSet paths) {
  for (const uint32_t path : paths) {
    if (routes_[path].handle != nullptr) continue;
    if (Status status = MakeHandle(routes_[path], ports_.DrawFlowLabel()); !status.ok()) {
      return status;
    }
  }
  return {};
}

void Routes::Relabel(uint32_t path) {
  // If the device has no handle to spare, the old one is still the best there is.
  if (is_port_up(path)) {
    static_cast<void>(MakeHandle(routes_[path], ports_.DrawFlowLabel()));
  }
}

Status Routes::Aim(const verbs::Address& destination) {
  for (PathRoute& route : routes_) {
    if (std::exchange(route.route.destination, destination) == destination) continue;
    ports_.transmitter.Retire(std::move(route.handle));
  }
  return Open(all());
}

Routes::Labels Routes::labels() const {
  Labels labels{};
  for (size_t path = 0; path < std::min(labels.size(), routes_.size()); ++path) {
    labels[path] = routes_[path].route.flow_label;
  }
  return labels;
}

void Routes::OpenOnDemand(const Labels& labels) {
  opens_on_demand_ = true;
  for (const uint32_t path : all()) {
    routes_[path].route.flow_label = path < labels.size()
                                         ? labels[path]
                                         : FlowLabelFrom(Mix(uint64_t{local_.token} << 8 | path));
  }
}

bool Routes::Reopen(uint32_t path) {
  return handle(path) != nullptr || MakeHandle(routes_[path], routes_[path].route.flow_label).ok();
}

std::vector<Contact> Routes::contacts() const {
  std::vector<Contact> contacts;
  contacts.reserve(contacts_);
  for (const PathRoute& route : std::span(routes_).first(contacts_)) {
    contacts.push_back({route.route.destination, route.peer_port, route.shared_queue});
  }
  return contacts;
}

Result<std::unique_ptr<verbs::AddressHandle>> Routes::NewHandle(const verbs::Route& route) {
  auto handle = ports_.device.CreateAddressHandle(route);
  if (handle.ok() && ports_.seals != nullptr) {
    ports_.seals->Bind(**handle, local_.index, local_.token);
  }
  return handle;
}

Status Routes::MakeHandle(PathRoute& route, uint32_t flow_label) {
  verbs::Route labelled = route.route;
  labelled.flow_label = flow_label;
  auto handle = NewHandle(labelled);
  if (!handle.ok()) return handle.error();
  route.route = labelled;
  ports_.transmitter.Retire(std::exchange(route.handle, *std::move(handle)));
  return {};
}

IndexSet Routes::OnLocalPort(uint32_t port) const {
  IndexSet paths;
  for (const uint32_t path : all()) {
    if (local_port(path) == port) paths.Insert(path);
  }
  return paths;
}

IndexSet Routes::ToSameContactAs(uint32_t path) const {
  IndexSet paths;
  for (uint32_t other = path % contacts_; other < size(); other += contacts_) paths.Insert(other);
  return paths;
}

IndexSet Routes::LocalPorts(IndexSet paths) const {
  IndexSet used;
  for (const uint32_t path : paths) used.Insert(local_port(path));
  return used;
}

// They leave from the last addresses, and never from the first.
IndexSet Routes::standby() const {
  const uint32_t count = ports_.standby;
  const size_t own = ports_.address.contacts.size();
  IndexSet paths;
  for (uint32_t path = 0; count > 0 && path < size(); ++path) {
    if (path % own > 0 && own - path % own <= count) paths.Insert(path);
  }
  return paths;
}

Rate Routes::UsualRate() const {
  Rate rate;
  for (const uint32_t port : LocalPorts(all() - standby())) {
    rate.bits_per_second += ports_.device.info().ports[port].rate.bits_per_second;
  }
  return rate;
}

wire::Origin Routes::origin(uint32_t path) const {
  return {local_.index, local_.token, ports_.shared_queues[local_port(path)].number()};
}

bool Routes::HasRoom(Kind kind, uint32_t path, size_t bytes) {
  if (handle(path) == nullptr && !(opens_on_demand_ && Reopen(path))) return false;
  return QueueFor(kind, path).HasRoomForControl(sizeof(wire::Header) + bytes);
}

bool Routes::Send(Kind kind, uint32_t path, wire::Bytes body, wire::Bytes tail) {
  if (!HasRoom(kind, path, body.size() + tail.size())) return false;
  Stage(kind, path, body, tail);
  return true;
}

void Routes::SendPing(uint32_t path, bool is_answer, bool over_lifeline) {
  const wire::Ping ping{origin(path), static_cast<uint16_t>(is_answer),
                        static_cast<uint16_t>(over_lifeline)};
  if (over_lifeline) return SendOverLifeline(wire::Type::kPing, path, wire::BytesOf(ping));
  Send(wire::Type::kPing, path, wire::BytesOf(ping));
}

bool Routes::SendPadded(Kind kind, uint32_t path, wire::Bytes body, uint32_t bytes) {
  if (!HasRoom(kind, path, body.size())) return false;
  verbs::SendRequest& request = Stage(kind, path, body);
  request.entry_count = 2;
  request.entries[1] = ports_.padding.ToSend(bytes - request.entries[0].length);
  return true;
}

void Routes::SendOverLifeline(wire::Type type, uint32_t path, wire::Bytes body, wire::Bytes tail) {
  const size_t bytes = body.size() + tail.size();
  SendQueue& queue = ports_.transmitter.lifeline(local_port(path));
  if (!queue.HasRoomForControl(sizeof(wire::Header) + bytes)) return;
  verbs::Route route = routes_[path].route;
  route.priority = verbs::kPriorities - 1;
  if (route.flow_label == 0) route.flow_label = ports_.DrawFlowLabel();
  auto handle = NewHandle(route);
  if (!handle.ok()) return;
  const Staged staged =
      StageDatagram(queue, {handle->get(), routes_[path].shared_queue, peer_.index},
                    {type, wire::kVersion, static_cast<uint8_t>(path), {}, peer_.token}, bytes);
  wire::PutBytes(wire::PutBytes(staged.body, body), tail);
  ports_.transmitter.Retire(*std::move(handle));
}

}  // namespace mprud
