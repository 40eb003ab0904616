#include "core/transport/endpoint.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "core/transport/connection_table.h"
#include "core/transport/dispatcher.h"
#include "core/transport/resources.h"

namespace mprud {
namespace {

Error UnknownConnection(ConnectionId id) {
  return {Code::kNotConnected, "connection " + std::to_string(id.index) +
                                   " is unknown or has closed; use the id of an open one"};
}

bool Covers(const verbs::MemoryRegion* region, std::span<const std::byte> bytes) {
  if (bytes.empty()) return true;
  if (region == nullptr || bytes.size() > region->bytes().size()) return false;
  const uintptr_t offset = reinterpret_cast<uintptr_t>(bytes.data()) -
                           reinterpret_cast<uintptr_t>(region->bytes().data());
  return offset <= region->bytes().size() - bytes.size();
}

}  // namespace

class Endpoint::Engine {
 public:
  explicit Engine(std::unique_ptr<Resources> opened)
      : resources(std::move(opened)),
        connections(*resources),
        dispatcher(*resources, connections) {}

  // Calls `act` on the connection, which then gets a turn.
  template <typename Act>
  Status With(ConnectionId id, const Act& act) {
    Connection* connection = connections.Find(id);
    if (connection == nullptr) return UnknownConnection(id);
    connections.Wake(id.index);
    return act(*connection);
  }

  Status Post(Event::Kind kind, ConnectionId id, std::span<const std::byte> bytes,
              const verbs::MemoryRegion* region, uint64_t tag);
  bool PollDeviceEvents(Time now);

  std::unique_ptr<Resources> resources;
  ConnectionTable connections;
  Dispatcher dispatcher;
  bool more_to_poll = false;
};

Status Endpoint::Engine::Post(Event::Kind kind, ConnectionId id, std::span<const std::byte> bytes,
                              const verbs::MemoryRegion* region, uint64_t tag) {
  Connection* connection = connections.Find(id);
  if (connection == nullptr) return UnknownConnection(id);
  if (!connection->takes_operations()) {
    return Error{Code::kNotConnected, "connection " + std::to_string(id.index) +
                                          " is closing, or has not been accepted"};
  }
  if (!Covers(region, bytes) || bytes.size() > wire::kMaxMessageBytes) {
    return Error{Code::kInvalidArgument, "the buffer of " + std::to_string(bytes.size()) +
                                             " bytes is not within the region; register it first"};
  }
  if (resources->operations.available() == 0) {
    return Error{Code::kExhausted, "all " + std::to_string(resources->operations.capacity()) +
                                       " operations are in use; poll events, or configure more"};
  }
  Operation* operation = resources->operations.Take();
  operation->event = {kind, Code::kOk, false,
                      id,   tag,       kind == Event::Kind::kSent ? bytes.size() : 0};
  // Sends and receives share one type, and only a receive is ever written to.
  operation->data = const_cast<std::byte*>(bytes.data());
  operation->capacity = bytes.size();
  operation->key = region != nullptr ? region->key() : 0;
  connection->Post(operation);
  connections.Wake(id.index);
  return {};
}

// Returns whether there may be more.
bool Endpoint::Engine::PollDeviceEvents(Time now) {
  std::array<verbs::DeviceEvent, 8> events;  // NOLINT(*-member-init): PollEvents() fills it.
  const size_t count = resources->device.PollEvents(events);
  for (const verbs::DeviceEvent& event : std::span(events).first(count)) {
    const bool up = event.kind == verbs::DeviceEvent::Kind::kPortUp;
    resources->port_up[event.port] = up;
    resources->transmitter.SetPortUp(event.port, up);
    for (uint32_t index = 0; index < connections.size(); ++index) {
      if (connections.at(index) == nullptr) continue;
      connections.at(index)->OnPortChanged(event.port, up, now);
      connections.Wake(index);
    }
  }
  return count == events.size();
}

Result<std::unique_ptr<Endpoint>> Endpoint::Create(verbs::Device& device,
                                                   const EndpointConfig& config) {
  Result<std::unique_ptr<Resources>> resources = Resources::Open(device, config);
  if (!resources.ok()) return resources.error();
  return std::unique_ptr<Endpoint>(new Endpoint(std::make_unique<Engine>(*std::move(resources))));
}

Endpoint::Endpoint(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {}

Endpoint::~Endpoint() = default;

const EndpointAddress& Endpoint::address() const { return engine_->resources->address; }

Result<ConnectionId> Endpoint::Connect(const EndpointAddress& peer,
                                       std::span<const std::byte> private_data,
                                       const ConnectionOptions& /*options*/) {
  Connection* connection = engine_->connections.Add(std::nullopt);
  if (connection == nullptr) {
    return Error{Code::kExhausted, "all " + std::to_string(engine_->resources->config.connections) +
                                       " connections are in use; close some, or configure more"};
  }
  if (const Status status = connection->Connect(peer, private_data); !status.ok()) {
    engine_->connections.Remove(connection->id().index);
    return status.error();
  }
  return connection->id();
}

Status Endpoint::Accept(ConnectionId id, std::span<const std::byte> private_data,
                        const ConnectionOptions& /*options*/) {
  return engine_->With(id, [&](Connection& connection) { return connection.Accept(private_data); });
}

Status Endpoint::Reject(ConnectionId id, std::span<const std::byte> private_data) {
  return engine_->With(id, [&](Connection& connection) { return connection.Reject(private_data); });
}

Status Endpoint::Close(ConnectionId id) {
  return engine_->With(id, [](Connection& connection) {
    connection.Close();
    return Status();
  });
}

Status Endpoint::Abort(ConnectionId id) {
  return engine_->With(id, [](Connection& connection) {
    connection.Abort();
    return Status();
  });
}

Status Endpoint::Send(ConnectionId id, std::span<const std::byte> message,
                      const verbs::MemoryRegion* region, uint64_t tag) {
  return engine_->Post(Event::Kind::kSent, id, message, region, tag);
}

Status Endpoint::Receive(ConnectionId id, std::span<std::byte> buffer,
                         const verbs::MemoryRegion* region, uint64_t tag) {
  return engine_->Post(Event::Kind::kReceived, id, buffer, region, tag);
}

void Endpoint::Progress(Time now) {
  Engine& engine = *engine_;
  Resources& resources = *engine.resources;
  const bool more_events = engine.PollDeviceEvents(now);
  const Transmitter::Polled sent = resources.transmitter.Poll(now);
  const Dispatcher::Polled received = engine.dispatcher.Poll(now);
  engine.more_to_poll = more_events || sent.more || received.more;
  if (sent.any || received.any) engine.connections.WakeBlocked();
  engine.connections.Service(now);
  resources.transmitter.Flush();
  if (!received.any && now >= resources.lanes.deadline()) resources.lanes.OnDeadline(now);
}

size_t Endpoint::Poll(std::span<Event> out) {
  Resources& resources = *engine_->resources;
  size_t count = 0;
  for (; count < out.size() && !resources.events.empty(); ++count) {
    Operation* node = resources.events.Pop();
    const Event& event = out[count] = node->event;
    if (event.kind == Event::Kind::kSent || event.kind == Event::Kind::kReceived) {
      resources.operations.Give(node);
    } else if (event.kind == Event::Kind::kClosed) {
      engine_->connections.RemoveLater(event.connection.index);
    }
  }
  return count;
}

Time Endpoint::next_deadline() const {
  if (engine_->more_to_poll) return kAtOnce;
  const Resources& resources = *engine_->resources;
  Time deadline = std::min({engine_->connections.deadline(), resources.transmitter.deadline(),
                            resources.lanes.deadline()});
  for (const SharedQueue& queue : resources.shared_queues) {
    deadline = std::min(deadline, queue.deadline());
  }
  return deadline;
}

Result<ConnectionInfo> Endpoint::Inspect(ConnectionId id) const {
  const Connection* connection = engine_->connections.Find(id);
  if (connection == nullptr) return UnknownConnection(id);
  return connection->Inspect();
}

EndpointCounters Endpoint::counters() const {
  const Resources& resources = *engine_->resources;
  EndpointCounters counters = resources.counters;
  counters.buffers_in_use = resources.buffers->in_use();
  counters.operations_in_use = resources.operations.in_use();
  counters.transmissions_in_flight = resources.transmissions.in_use();
  return counters;
}

}  // namespace mprud
