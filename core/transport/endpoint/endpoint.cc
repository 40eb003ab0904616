#include "core/transport/endpoint.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/transport/endpoint/connection_table.h"
#include "core/transport/endpoint/dispatcher.h"
#include "core/transport/endpoint/posting.h"
#include "core/transport/endpoint/resources.h"

namespace mprud {
namespace {

// Bytes. Many reads of one range must not make a withdrawal copy it without bound.
constexpr uint64_t kCopiesBeyondRegion = uint64_t{256} << 20;

constexpr Duration kPromptAnswer = std::chrono::microseconds(10);
constexpr size_t kEventsInTurn = 8;
constexpr uint32_t kMostTurnsWaited = 256;

Error UnknownConnection() {
  return {Code::kNotConnected, "the connection is unknown or has closed; use an open one"};
}

[[gnu::cold, gnu::noinline]] Error NotTaking(const Connection* connection) {
  if (connection == nullptr) return UnknownConnection();
  return {Code::kNotConnected, "the connection is closing, or has not been accepted"};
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
    connections.HandOverDeferred();
    Connection* connection = connections.Find(id);
    if (connection == nullptr) return UnknownConnection();
    connections.Wake(id.index);
    return act(*connection);
  }

  bool HasRoomFor(const Part& part) const {
    return IsUsable(part) && resources->operations.posted.available() > 0;
  }

  [[gnu::noinline]] Status Defer(Event::Kind kind, ConnectionId id, const Part& part,
                                 uint64_t tag) {
    if (!HasRoomFor(part)) return ExplainRefusal(resources->operations.posted, part);
    connections.Defer(MakeOperation(resources->operations.posted, kind, id, part, tag));
    return {};
  }

  // Null unless nothing but the posting itself is left to do, as for all but the first of a turn.
  Connection* FindReady(ConnectionId id, const Part& part) const {
    Connection* connection = connections.FindAwake(id);
    return connection != nullptr && connection->takes_operations() && IsUsable(part) &&
                   resources->operations.posted.has_spare()
               ? connection
               : nullptr;
  }
  [[gnu::noinline]] Status SendFirst(ConnectionId id, std::span<const std::byte> message,
                                     const verbs::MemoryRegion* region, uint64_t tag);
  [[gnu::noinline]] Status ReceiveFirst(ConnectionId id, std::span<std::byte> buffer,
                                        const verbs::MemoryRegion* region, uint64_t tag);

  // Whether the turn may end as soon as a message is delivered: nothing else is due in it.
  bool ExpectsRequest(Time now) const {
    return resources->setting.config.answers_first && resources->operations.events.empty() &&
           event_count == 0 && connections.deadline() > now;
  }

  void CheckInvariants() const;
  bool PollDeviceEvents(Time now);
  void SetPortUp(uint32_t port, bool up, Time now);
  void TakeRefusals(bool has_read_all);
  void DropLostPorts(Time now);
  void Share(Operation* receive, ReceivePool& pool);
  void Reconsider(Connection& connection);
  [[gnu::cold]] void Trace(std::span<const Event> polled) const;

  std::unique_ptr<Resources> resources;
  ConnectionTable connections;
  Dispatcher dispatcher;
  bool more_to_poll = false;

  // A peer's last words must be read before the news that it has gone, so that waits here.
  std::array<verbs::DeviceEvent, kEventsInTurn> events{};
  size_t event_count = 0;
  Time events_polled_at;
  uint32_t turns_waited = 0;
};

inline void Endpoint::Engine::CheckInvariants() const {
  const Resources& all = *resources;
  assert(all.counters.idle_connections <= all.counters.connections);
  assert(all.counters.slots_posted <= all.setting.config.slots && "the completion queue has room");
  assert(all.counters.lanes_leased <= all.setting.config.lanes);
  if (all.counters.connections > all.counters.idle_connections) return;
  // Nothing outlives the connection that took it.
  assert(all.counters.lanes_leased == 0 && all.counters.slots_posted == 0);
  assert(all.buffers.in_use() == 0 && all.sending.transmissions.in_use() == 0);
  assert(all.operations.served.in_use() == 0 && all.receiving.regions.claims.all().empty());
  assert(all.sending.sending == 0 && all.sending.held == 0 && all.receiving.held == 0);
  assert(all.connections.connecting == 0 && all.peers.sending() == 0);
}

// Returns whether there may be more.
bool Endpoint::Engine::PollDeviceEvents(Time now) {
  using enum verbs::DeviceEvent::Kind;
  if (event_count > 0) return true;
  event_count = resources->ports.device.PollEvents(events);
  events_polled_at = now;
  for (const verbs::DeviceEvent& event : std::span(events).first(event_count)) {
    if (event.kind != kPortUp && event.kind != kPortDown) continue;
    const bool is_lost = resources->ports.shared_queues[event.port].is_lost();
    SetPortUp(event.port, event.kind == kPortUp && !is_lost, now);
  }
  return event_count == events.size();
}

void Endpoint::Engine::SetPortUp(uint32_t port, bool up, Time now) {
  resources->ports.is_up[port] = up;
  resources->ports.transmitter.SetPortUp(port, up);
  for (uint32_t index = 0; index < connections.size(); ++index) {
    if (connections.at(index) == nullptr) continue;
    connections.at(index)->OnPortChanged(port, up, now);
    connections.Wake(index);
  }
}

void Endpoint::Engine::TakeRefusals(bool has_read_all) {
  if (!has_read_all && ++turns_waited < kMostTurnsWaited) return;
  turns_waited = 0;
  for (const verbs::DeviceEvent& event : std::span(events).first(std::exchange(event_count, 0))) {
    using enum verbs::DeviceEvent::Kind;
    if (event.kind == kRefused || event.kind == kUnsent) {
      dispatcher.OnRefused(event, events_polled_at);
    }
  }
}

// Peers know a port by the number of its shared queue. With none left, nothing can be waited for.
void Endpoint::Engine::DropLostPorts(Time now) {
  const std::vector<SharedQueue>& queues = resources->ports.shared_queues;
  for (uint32_t port = 0; port < queues.size(); ++port) {
    if (queues[port].is_lost() && resources->ports.is_up[port]) SetPortUp(port, false, now);
  }
  if (!std::ranges::all_of(queues, &SharedQueue::is_lost)) return;
  for (uint32_t index = 0; index < connections.size(); ++index) {
    Connection* connection = connections.Unpacked(index);
    if (connection != nullptr && connection->OnDeviceLost()) connections.Wake(index);
  }
}

void Endpoint::Engine::Share(Operation* receive, ReceivePool& pool) {
  while (!pool.starved.empty()) {
    const uint32_t index = pool.starved.front().id.index;
    if (connections.at(index)->OnTurn(receive)) return connections.Wake(index);
  }
  receive->event.connection = {};
  pool.receives.Push(receive);
}

// Whatever message waits for a receive there is looked at afresh.
void Endpoint::Engine::Reconsider(Connection& connection) {
  if (Operation* unused = connection.Reconsider()) {
    Share(unused, resources->receiving.pools[connection.pool()]);
  }
  connections.Wake(connection.id().index);
}

void Endpoint::Engine::Trace(std::span<const Event> polled) const {
  Tracer& tracer = *resources->connections.tracer;
  for (const Event& event : polled) {
    if (!event.ends_operation()) {
      tracer.OnLook(event.connection, connections.Inspect(event.connection.index),
                    connections.now());
    }
    tracer.OnEvent(event, connections.now());
  }
}

Result<std::unique_ptr<Endpoint>> Endpoint::Create(verbs::Device& device,
                                                   const EndpointConfig& config) {
  Result<std::unique_ptr<Resources>> resources = Resources::Open(device, config);
  if (!resources.ok()) return resources.error();
  return std::unique_ptr<Endpoint>(new Endpoint(std::make_unique<Engine>(*std::move(resources))));
}

Endpoint::Endpoint(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {}

Endpoint::~Endpoint() {
  try {
    engine_->resources->copier.AwaitAll();
  } catch (const CopyFailure&) {
    // Nothing more will be delivered, and a copier that has failed touches nothing.
  }
}

const EndpointAddress& Endpoint::address() const { return engine_->resources->ports.address; }

Result<ConnectionId> Endpoint::Connect(const EndpointAddress& peer,
                                       std::span<const std::byte> private_data,
                                       const ConnectionOptions& options) {
  Connection* connection = engine_->connections.Add(std::nullopt);
  if (connection == nullptr) {
    return Error{Code::kExhausted,
                 "all " + std::to_string(engine_->resources->setting.config.connections) +
                     " connections are in use; close some, or configure more"};
  }
  if (const Status status = connection->Connect(peer, private_data, options); !status.ok()) {
    engine_->connections.Remove(connection->id().index);
    return status.error();
  }
  return connection->id();
}

Status Endpoint::Accept(ConnectionId id, std::span<const std::byte> private_data,
                        const ConnectionOptions& options) {
  return engine_->With(
      id, [&](Connection& connection) { return connection.Accept(private_data, options); });
}

Status Endpoint::Reject(ConnectionId id, std::span<const std::byte> private_data) {
  return engine_->With(id, [&](Connection& connection) { return connection.Reject(private_data); });
}

Status Endpoint::Change(ConnectionId id, bool patient, uint8_t denied) {
  return engine_->With(id, [&](Connection& connection) {
    connection.Change(patient, denied);
    return Status();
  });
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

[[gnu::flatten]] Status Endpoint::Send(ConnectionId id, std::span<const std::byte> message,
                                       const verbs::MemoryRegion* region, uint64_t tag) {
  Connection* connection = engine_->FindReady(id, {message, region});
  if (connection == nullptr) return engine_->SendFirst(id, message, region, tag);
  connection->Post(MakeOperation(engine_->resources->operations.posted, Event::Kind::kSent, id,
                                 {message, region}, tag));
  return {};
}

Status Endpoint::Engine::SendFirst(ConnectionId id, std::span<const std::byte> message,
                                   const verbs::MemoryRegion* region, uint64_t tag) {
  if (connections.Defers(id)) {
    return Defer(Event::Kind::kSent, id, {message, region}, tag);
  }
  Connection* connection = connections.Find(id);
  if (connection == nullptr || !connection->takes_operations()) return NotTaking(connection);
  const Part part{message, region};
  if (!HasRoomFor(part)) return ExplainRefusal(resources->operations.posted, part);
  connection->Post(MakeOperation(resources->operations.posted, Event::Kind::kSent, id, part, tag));
  connections.Wake(id.index);
  return {};
}

Status Endpoint::Post(ConnectionId id, const Work& work) {
  ConnectionTable& connections = engine_->connections;
  Fifo<Operation> made;
  if (connections.Defers(id)) {
    Status status = MakeWork(engine_->resources->operations.posted, id, work, made);
    while (!made.empty()) connections.Defer(made.Pop());
    return status;
  }
  Connection* connection = connections.Find(id);
  if (connection == nullptr || !connection->takes_operations()) return NotTaking(connection);
  connections.Wake(id.index);
  Status status = MakeWork(engine_->resources->operations.posted, id, work, made);
  while (!made.empty()) connection->Post(made.Pop());
  return status;
}

[[gnu::flatten]] Status Endpoint::Receive(ConnectionId id, std::span<std::byte> buffer,
                                          const verbs::MemoryRegion* region, uint64_t tag) {
  Connection* connection = engine_->FindReady(id, {buffer, region});
  if (connection == nullptr) return engine_->ReceiveFirst(id, buffer, region, tag);
  connection->receives().Push(MakeOperation(engine_->resources->operations.posted,
                                            Event::Kind::kReceived, id, {buffer, region}, tag));
  return {};
}

Status Endpoint::Engine::ReceiveFirst(ConnectionId id, std::span<std::byte> buffer,
                                      const verbs::MemoryRegion* region, uint64_t tag) {
  if (connections.Defers(id)) {
    return Defer(Event::Kind::kReceived, id, {buffer, region}, tag);
  }
  Connection* connection = connections.FindUnpacked(id);
  IdleConnection* idle = connection == nullptr ? connections.FindIdle(id) : nullptr;
  if (idle == nullptr && (connection == nullptr || !connection->takes_operations())) {
    return NotTaking(connection);
  }
  const Part part{buffer, region};
  if (!HasRoomFor(part)) return ExplainRefusal(resources->operations.posted, part);
  (idle != nullptr ? idle->receives() : connection->receives())
      .Push(MakeOperation(resources->operations.posted, Event::Kind::kReceived, id, part, tag));
  connections.Wake(id.index);
  return {};
}

Status Endpoint::ReceiveShared(std::span<std::byte> buffer, const verbs::MemoryRegion* region,
                               uint64_t tag, uint16_t pool) {
  Resources& resources = *engine_->resources;
  const Part part{buffer, region};
  if (!engine_->HasRoomFor(part)) return ExplainRefusal(resources.operations.posted, part);
  engine_->connections.HandOverDeferred();
  ReceivePool& shared = resources.receiving.pools[pool];
  engine_->Share(MakeOperation(resources.operations.posted, Event::Kind::kReceived, {}, part, tag),
                 shared);
  return {};
}

bool Endpoint::CancelReceive(std::optional<ConnectionId> id, uint64_t tag, uint16_t pool) {
  Resources& resources = *engine_->resources;
  engine_->connections.HandOverDeferred();
  Connection* connection = id ? engine_->connections.Find(*id) : nullptr;
  if (id && connection == nullptr) return false;
  if (id) engine_->Reconsider(*connection);
  Operation* receive = (id ? connection->receives() : resources.receiving.pools[pool].receives)
                           .Remove([tag](const Operation& one) { return one.event.tag == tag; });
  if (receive == nullptr) return false;
  if (id) connection->DropForecast();
  receive->event.code = Code::kCancelled;
  resources.operations.Finish(receive);
  return true;
}

std::vector<ConnectionId> Endpoint::TakersOf(std::span<const uint64_t> tags) const {
  std::vector<ConnectionId> takers;
  for (const Operation* operation : engine_->resources->operations.posted.ListInUse()) {
    if (std::ranges::binary_search(tags, operation->event.tag)) {
      takers.push_back(operation->event.connection);
    }
  }
  return takers;
}

Status Endpoint::Expose(const Exposure& exposure) {
  if (exposure.region == nullptr) return Error{Code::kInvalidArgument, "the region is null"};
  if (!IsUsable({exposure.part, exposure.region})) {
    return Error{Code::kInvalidArgument, "the part to expose is not within the region"};
  }
  if ((exposure.rights & Exposure::kAtomic) != 0 &&
      Memory(nullptr, exposure.region->name()).space() != 0) {
    return Error{Code::kInvalidArgument,
                 "a GPU's memory takes no atomics; keep the word in the host's"};
  }
  Exposure kept = exposure;
  // A slot would hold a forged datagram until it is opened.
  if (engine_->resources->ports.seals != nullptr) kept.zero_copy_writes = false;
  if (kept.part.empty()) kept.part = exposure.region->bytes();
  if (exposure.key == 0 ||
      !engine_->resources->receiving.regions.exposures.emplace(exposure.key, kept).second) {
    return Error{Code::kInvalidArgument, "the key " + std::to_string(exposure.key) +
                                             " is zero or names another region; choose another"};
  }
  return {};
}

Status Endpoint::OpenStages() { return engine_->resources->ports.transmitter.OpenStages(); }

void Endpoint::Withdraw(uint64_t key) {
  Resources& resources = *engine_->resources;
  const auto exposure = resources.receiving.regions.exposures.extract(key);
  if (exposure.empty()) return;
  engine_->connections.HandOverDeferred();
  uint64_t spare_bytes = exposure.mapped().part.size() + kCopiesBeyondRegion;
  for (Waiters& notifying = resources.receiving.regions.notifying; !notifying.empty();
       notifying.pop_front()) {
    engine_->Reconsider(*engine_->connections.at(notifying.front().id.index));
  }
  // From the back, since each takes its own claim out, and perhaps others.
  const std::vector<Claim*>& claims = resources.receiving.regions.claims.all();
  for (size_t left = claims.size(); left > 0; left = std::min(left - 1, claims.size())) {
    const Claim& claim = *claims[left - 1];
    if (claim.operation->target.key != key) continue;
    const uint32_t index = claim.claimant->connection;
    engine_->connections.Wake(index);
    engine_->connections.at(index)->Withdraw(*claim.operation, spare_bytes);
  }
  resources.copier.AwaitAll();
}

void Endpoint::Progress(Time now) {
  Engine& engine = *engine_;
  Resources& resources = *engine.resources;
  // A caller that has turned to something else has not answered at once. Its pause is no part of
  // a round trip, and what has arrived meanwhile must be read before any timer.
  const bool has_postponed = engine.connections.has_postponed();
  const Time last_turn = engine.connections.now();
  const bool is_late = has_postponed && now - last_turn > kPromptAnswer;
  if (is_late) engine.dispatcher.TakePostponed(last_turn);
  engine.connections.SetTime(now);
  resources.connections.leisure.OnTurn(now, resources.counters);
  resources.ports.slow_calls.OnTurn(now);
  engine.connections.HandOverDeferred();
  if (has_postponed && !is_late) {
    engine.connections.ServicePostponed(now);
    resources.ports.transmitter.Flush();
  }
  const bool more_events = engine.PollDeviceEvents(now);
  const Transmitter::Polled sent = resources.ports.transmitter.Poll(now);
  const Dispatcher::Polled received = engine.dispatcher.Poll(engine.ExpectsRequest(now), now);
  engine.more_to_poll = more_events || sent.more || received.more;
  if (engine.event_count > 0) engine.TakeRefusals(!received.more);
  if (std::ranges::any_of(resources.ports.shared_queues, &SharedQueue::is_lost)) [[unlikely]] {
    engine.DropLostPorts(now);
  }
  if (sent.any || received.any || is_late) engine.connections.WakeBlocked();
  const bool has_work = has_postponed || sent.any || received.any || engine.connections.has_awake();
  if (received.is_request) {
    engine.connections.Postpone();
  } else {
    is_late ? engine.connections.ServicePostponed(now) : engine.connections.Service(now);
    resources.receiving.regions.is_served = false;
  }
  resources.ports.transmitter.Flush();
  resources.copier.AwaitDue();
  engine.CheckInvariants();
  if (!received.any && now >= resources.lanes.deadline()) resources.lanes.OnDeadline(now);
  if (!has_work) return;
  resources.connections.leisure.OnWork();
  if (Tracer* tracer = resources.connections.tracer) [[unlikely]] {
    tracer->OnTurn(resources.counters.rare, now);
  }
}

size_t Endpoint::Poll(std::span<Event> out) {
  Resources& resources = *engine_->resources;
  size_t count = 0;
  for (; count < out.size() && !resources.operations.events.empty(); ++count) {
    Operation* node = resources.operations.events.Pop();
    const Event& event = out[count] = node->event;
    if (event.ends_operation()) {
      resources.operations.posted.Give(node);
    } else if (event.kind == Event::Kind::kConnected) {
      engine_->connections.HandOverDeferred();
      engine_->connections.at(event.connection.index)->OnConnectedPolled();
      engine_->connections.Wake(event.connection.index);
    } else if (event.kind == Event::Kind::kClosed) {
      engine_->connections.RemoveLater(event.connection.index);
    }
  }
  if (resources.connections.tracer != nullptr) [[unlikely]] {
    engine_->Trace(out.first(count));
  }
  return count;
}

void Endpoint::Rest(Time from) { engine_->resources->connections.leisure.OnRest(from); }

void Endpoint::set_tracer(Tracer* tracer) { engine_->resources->connections.tracer = tracer; }

Time Endpoint::next_deadline() const {
  const Resources& resources = *engine_->resources;
  if (engine_->more_to_poll || resources.ports.slow_calls.is_timing()) return kAtOnce;
  Time deadline = std::min({engine_->connections.deadline(), resources.ports.transmitter.deadline(),
                            resources.lanes.deadline()});
  for (const SharedQueue& queue : resources.ports.shared_queues) {
    deadline = std::min(deadline, queue.deadline());
  }
  return deadline;
}

Result<ConnectionInfo> Endpoint::Inspect(ConnectionId id) const {
  const ConnectionTable& connections = engine_->connections;
  if (connections.FindUnpacked(id) == nullptr && connections.FindIdle(id) == nullptr) {
    return UnknownConnection();
  }
  return connections.Inspect(id.index);
}

std::vector<ConnectionInfo> Endpoint::Busiest(size_t most) const {
  return engine_->connections.Busiest(most);
}

ConnectionCounters Endpoint::totals() const { return engine_->connections.totals(); }

EndpointCounters Endpoint::counters() const {
  const Resources& resources = *engine_->resources;
  EndpointCounters counters = resources.counters;
  counters.buffers_in_use = resources.buffers.in_use();
  counters.operations_in_use =
      resources.operations.posted.in_use() + resources.operations.served.in_use();
  counters.transmissions_in_flight = resources.sending.transmissions.in_use();
  return counters;
}

}  // namespace mprud
