#include "sim/nic/nic.h"

#include <algorithm>
#include <string>
#include <utility>

#include "sim/nic/completion_queue.h"
#include "sim/nic/nic_state.h"
#include "sim/nic/queue_pair.h"

namespace mprud::sim {
namespace {

constexpr uint32_t kMaxFlowLabel = (1U << 20) - 1;
constexpr size_t kMebibyte = size_t{1} << 20;

class SimRegion final : public verbs::MemoryRegion {
 public:
  SimRegion(NicState& nic, std::span<const std::byte> memory, verbs::Access access,
            verbs::Space space)
      : MemoryRegion(memory, nic.next_key++, space), nic_(&nic) {
    nic.regions[key()] = std::make_shared<RegionRecord>(
        RegionRecord{.bytes = memory, .writable = access == verbs::Access::kWritable});
    CountCreation(nic.counters.regions);
  }

  ~SimRegion() override {
    const auto node = nic_->regions.extract(key());
    node.mapped()->registered = false;
    --nic_->counters.regions.live;
    if (const auto users = node.mapped().use_count() - 1; users > 0) {
      nic_->Report(Violation::Kind::kDestroyedInUse,
                   "a region of " + std::to_string(bytes().size()) + " bytes was destroyed while " +
                       std::to_string(users) +
                       " posted entries name it; wait for them, or reset their queue pairs first");
    }
  }

 private:
  NicState* nic_;
};

class SimAddressHandle final : public verbs::AddressHandle {
 public:
  SimAddressHandle(NicState& nic, const verbs::Route& route) : nic_(&nic) {
    nic.routes[this] = std::make_shared<const verbs::Route>(route);
    CountCreation(nic.counters.address_handles);
  }

  ~SimAddressHandle() override {
    const auto node = nic_->routes.extract(this);
    --nic_->counters.address_handles.live;
    if (const auto users = node.mapped().use_count() - 1; users > 0) {
      nic_->Report(Violation::Kind::kDestroyedInUse,
                   "an address handle was destroyed while " + std::to_string(users) +
                       " posted sends name it; wait for them, or reset their queue pairs first");
    }
  }

 private:
  NicState* nic_;
};

std::unique_ptr<verbs::MemoryRegion> Pin(NicState& nic, std::span<const std::byte> bytes,
                                         verbs::Access access, verbs::Space space) {
  const auto mebibytes = static_cast<int64_t>(bytes.size() / kMebibyte);
  nic.SlowCall(nic.costs.register_region + mebibytes * nic.costs.register_mebibyte);
  return std::make_unique<SimRegion>(nic, bytes, access, space);
}

Status CheckPort(const NicState& nic, uint32_t port) {
  if (port < nic.info.ports.size()) return {};
  return Error{Code::kInvalidArgument, "there is no port " + std::to_string(port) +
                                           "; use one below " +
                                           std::to_string(nic.info.ports.size())};
}

bool HasAddress(const verbs::PortInfo& port, const verbs::Gid& gid) {
  return std::ranges::any_of(port.addresses,
                             [&](const verbs::Address& address) { return address.gid == gid; });
}

// Null unless `queue` was made by this NIC.
std::shared_ptr<CompletionRing> RingOf(const NicState& nic, const verbs::CompletionQueue* queue) {
  const auto* own = dynamic_cast<const SimCompletionQueue*>(queue);
  return own != nullptr && own->ring()->nic() == &nic ? own->ring() : nullptr;
}

Arrival Deliver(NicState& nic, uint32_t port, const Datagram& datagram) {
  if (datagram.corrupt) return Arrival::kBadCrc;
  if (datagram.size() > nic.info.ports[port].mtu) return Arrival::kOverMtu;
  if (!HasAddress(nic.info.ports[port], datagram.destination)) return Arrival::kWrongAddress;
  const uint32_t number = datagram.destination_queue_pair;
  SimQueuePair* queue_pair = number < nic.queue_pairs.size() ? nic.queue_pairs[number] : nullptr;
  if (queue_pair == nullptr || queue_pair->port() != port) return Arrival::kUnknownQueuePair;
  return queue_pair->Receive(datagram);
}

bool ServeNextSender(NicState& nic, uint32_t port, Datagram& out) {
  const Time now = nic.clock->now();
  for (int priority = nic.ports[port].top_priority; priority >= 0; --priority) {
    Fifo<SimQueuePair*>& senders = nic.ports[port].senders[priority];
    for (size_t left = senders.size(); left > 0; --left) {
      SimQueuePair* sender = senders.Pop();
      if (sender->send_due() > now) {
        senders.Push(sender);
      } else if (sender->Transmit(out)) {
        return true;
      }
    }
  }
  return false;
}

bool HasHeldToSend(const NicState& nic, uint32_t port) {
  return !nic.ports[port].held.empty() && nic.info.ports[port].active;
}

uint64_t& CounterOf(Arrival arrival, NicCounters& counters) {
  switch (arrival) {
    case Arrival::kDelivered:
      break;
    case Arrival::kBadCrc:
      return counters.bad_crc;
    case Arrival::kOverMtu:
      return counters.over_mtu;
    case Arrival::kWrongAddress:
      return counters.wrong_address;
    case Arrival::kUnknownQueuePair:
      return counters.unknown_queue_pair;
    case Arrival::kQueuePairInError:
      return counters.queue_pair_in_error;
    case Arrival::kWrongQKey:
      return counters.wrong_q_key;
    case Arrival::kNoReceive:
      return counters.no_receive;
    case Arrival::kReceiveFailed:
      return counters.receive_failed;
  }
  return counters.delivered;
}

}  // namespace

Nic::Nic(const NicConfig& config, const Clock& clock)
    : state_(std::make_unique<NicState>(config, clock)) {}

Nic::~Nic() = default;

const verbs::DeviceInfo& Nic::info() const { return state_->info; }

Result<std::unique_ptr<verbs::MemoryRegion>> Nic::Register(std::span<const std::byte> bytes,
                                                           verbs::Access access) {
  return Pin(*state_, bytes, access, 0);
}

std::unique_ptr<verbs::MemoryRegion> Nic::RegisterGpu(std::span<const std::byte> bytes,
                                                      verbs::Access access, bool is_staged) {
  constexpr verbs::Space kGpu = 1;
  if (!is_staged) return Pin(*state_, bytes, access, kGpu);
  return std::make_unique<verbs::MemoryRegion>(bytes, verbs::kStagedKey + kGpu, kGpu);
}

Result<std::unique_ptr<verbs::CompletionQueue>> Nic::CreateCompletionQueue(uint32_t depth) {
  state_->SlowCall(costs().create_completion_queue);
  if (depth == 0) {
    return Error{Code::kInvalidArgument, "a completion queue has depth 0; ask for at least 1"};
  }
  return {std::make_unique<SimCompletionQueue>(*state_, depth)};
}

Result<std::unique_ptr<verbs::QueuePair>> Nic::CreateQueuePair(
    const verbs::QueuePairConfig& config) {
  state_->SlowCall(costs().create_queue_pair);
  if (const Status status = CheckPort(*state_, config.port); !status.ok()) return status.error();
  if (const Status status = CheckQKey(*state_, config.q_key); !status.ok()) return status.error();
  if (const uint32_t depth = std::max(config.send_depth, config.receive_depth);
      depth > info().max_queue_depth) {
    return Error{Code::kDeviceFailure, "a queue of depth " + std::to_string(depth) +
                                           " is too deep; ask for at most " +
                                           std::to_string(info().max_queue_depth)};
  }
  auto sends = RingOf(*state_, config.send_completions);
  auto receives = RingOf(*state_, config.receive_completions);
  if (!sends || !receives) {
    return Error{Code::kInvalidArgument,
                 "a queue pair lacks a completion queue; give it this device's, for sends and for "
                 "receives"};
  }
  return {std::make_unique<SimQueuePair>(*state_, config, std::move(sends), std::move(receives))};
}

Result<std::unique_ptr<verbs::AddressHandle>> Nic::CreateAddressHandle(const verbs::Route& route) {
  state_->SlowCall(costs().create_address_handle);
  if (const Status status = CheckPort(*state_, route.port); !status.ok()) return status.error();
  if (route.flow_label == 0 || route.flow_label > kMaxFlowLabel) {
    std::string message = "a route has flow label " + std::to_string(route.flow_label) +
                          "; use one from 1 to " + std::to_string(kMaxFlowLabel);
    state_->Report(
        route.flow_label == 0 ? Violation::Kind::kZeroFlowLabel : Violation::Kind::kBadRequest,
        message);
    return Error{Code::kInvalidArgument, std::move(message)};
  }
  if (route.priority >= verbs::kPriorities) {
    return Error{Code::kInvalidArgument, "a route has priority " + std::to_string(route.priority) +
                                             "; use one from 0 to 7"};
  }
  if (!HasAddress(info().ports[route.port], route.source.gid)) {
    return Error{Code::kInvalidArgument, "a route's source is not an address of port " +
                                             std::to_string(route.port) +
                                             "; take one from the device's info"};
  }
  if (counters().address_handles.live >= state_->max_address_handles) {
    return Error{Code::kDeviceFailure, "all " + std::to_string(state_->max_address_handles) +
                                           " address handles are in use; destroy one first"};
  }
  if (const Status taken = state_->MayRefuse("an address handle"); !taken.ok()) {
    return taken.error();
  }
  return {std::make_unique<SimAddressHandle>(*state_, route)};
}

size_t Nic::PollEvents(std::span<verbs::DeviceEvent> out) {
  state_->poster.Close();
  const size_t count = std::min(out.size(), state_->events.size());
  for (verbs::DeviceEvent& event : out.first(count)) event = state_->events.Pop();
  return count;
}

void Nic::set_on_pollable(std::function<void()> callback) {
  state_->on_pollable = std::move(callback);
}

bool Nic::pollable() const {
  return state_->waiting_completions > 0 || !state_->events.empty() || state_->poster.is_open();
}

Time Nic::busy_until() const { return state_->busy_until(); }

const Processor& Nic::processor() const { return state_->processor; }

Duration Nic::HelpersBusyBy(Time time) const { return state_->crew.BusyBy(time); }

Copier& Nic::copier() { return state_->copier; }

std::pmr::memory_resource& Nic::lazy_memory() { return state_->memory; }

const HostCosts& Nic::costs() const { return state_->costs; }

void Nic::set_costs(const HostCosts& costs) {
  state_->costs = costs;
  state_->crew.Hire(costs.cores);
}

void Nic::AddFault(const NicFault& fault) { state_->faults.push_back(fault); }

Result<std::unique_ptr<sealed::Device>> Nic::Seal(std::string key, uint64_t seed) {
  return sealed::Wrap(*this, {.key = std::move(key),
                              .random = [salts = Random(~seed)]() mutable { return salts.Next(); },
                              .key_bits = 6,
                              .observer = &state_->sealing});
}

void Nic::ForgetProcess() {
  state_->sealing.Forget();
  state_->events = {};
  state_->processor.Interrupt(state_->clock->now());
  state_->crew.Interrupt(state_->clock->now());
  state_->copier.Forget();
}

void Nic::set_on_send_posted(std::function<void(uint32_t port)> callback) {
  state_->on_send_posted = std::move(callback);
}

Time Nic::NextTransmit(uint32_t port) const {
  const PortState& state = state_->ports[port];
  const Time now = state_->clock->now();
  if (HasHeldToSend(*state_, port)) return now;
  Time earliest = kNever;
  for (const Fifo<SimQueuePair*>& senders :
       std::span(state.senders).first(state.top_priority + 1)) {
    for (size_t i = 0; i < senders.size() && earliest > now; ++i) {
      earliest = std::min(earliest, senders[i]->send_due());
    }
  }
  return std::max(earliest, now);
}

bool Nic::Transmit(uint32_t port, Datagram& out) {
  Fifo<Datagram>& held = state_->ports[port].held;
  if (!info().ports[port].active) {
    while (ServeNextSender(*state_, port, out)) {
      if (held.size() == kMaxHeld) held.Pop();
      out.held = true;
      held.Push(out);
    }
    return false;
  }
  if (!held.empty()) {
    out = held.Pop();
  } else if (!ServeNextSender(*state_, port, out)) {
    return false;
  }
  ++state_->counters.sent;
  return true;
}

Arrival Nic::Receive(uint32_t port, const Datagram& datagram) {
  const Arrival arrival = Deliver(*state_, port, datagram);
  ++CounterOf(arrival, state_->counters);
  return arrival;
}

void Nic::SetPortActive(uint32_t port, bool active) {
  if (std::exchange(state_->info.ports[port].active, active) == active) return;
  if (!active) {
    state_->ports[port].outage =
        state_->outage.value_or(state_->outage_draws.Chance(0.5) ? Outage::kHolds : Outage::kFails);
  }
  if (HasHeldToSend(*state_, port) && state_->on_send_posted) state_->on_send_posted(port);
  using Kind = verbs::DeviceEvent::Kind;
  state_->events.Push({.kind = active ? Kind::kPortUp : Kind::kPortDown, .port = port});
  state_->AnnouncePollable();
}

void Nic::set_observer(NicObserver* observer) { state_->observer = observer; }

bool Nic::ReceivePointsInto(std::span<const std::byte> bytes) const {
  return state_->receive_ranges.Overlaps(bytes);
}

bool Nic::SendPointsInto(std::span<const std::byte> bytes) const {
  return state_->send_ranges.Overlaps(bytes);
}

const NicCounters& Nic::counters() const { return state_->counters; }

}  // namespace mprud::sim
