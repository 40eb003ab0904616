#include "sim/baseline/baseline.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/base/random.h"
#include "sim/baseline/connection.h"
#include "sim/baseline/parameters.h"
#include "sim/baseline/rc_nic.h"
#include "sim/nic/fifo.h"
#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

constexpr uint32_t kFlowLabels = (1 << 20) - 1;

uint32_t CountQueuePairs(const Scenario& scenario) {
  if (scenario.transport.kind != TransportKind::kRcMulti) return 1;
  if (scenario.fabric.routing == Routing::kPinned) return scenario.transport.paths;

  // Each stripe costs a request, so nobody would take as many as MPRUD does by default.
  const bool is_default = scenario.transport.paths == DefaultPaths(scenario.fabric);
  return std::min(is_default ? PathsToCover(scenario.fabric) : scenario.transport.paths,
                  rc::kMaxStripes);
}

Error NotConnected() { return {Code::kNotConnected, "the connection is not open"}; }

Error NoModel(const Scenario& scenario, const std::string& what, const char* advice) {
  return {Code::kInvalidArgument, "the baseline '" + std::string(NameOf(scenario.transport.kind)) +
                                      "' has no model of `" + what + "`; " + advice};
}

struct RcSetting {
  uint32_t queue_pairs = 1;  // Of each connection.
  // Moves on, so that connections spread over the NICs, and with pinned routing over the spines.
  uint32_t next_path = 0;
  bool is_selective = false;
  std::optional<uint32_t> first_sequence;
  Duration per_request{};
  uint32_t token = 0;  // Tells its connections from those of the host's other transport.
};

class RcTransport final : public Transport, public rc::ConnectionOwner {
 public:
  RcTransport(Fabric& fabric, const std::vector<verbs::PortInfo>& ports, const RcSetting& setting)
      : fabric_(fabric), nic_(fabric, ports), setting_(setting) {}

  NetworkSide& network_side() { return nic_; }

  ObservedNic& nic() override { return nic_; }
  const NicCounters& nic_counters() const override { return nic_.counters(); }
  void set_on_pollable(std::function<void()> callback) override {
    on_pollable_ = std::move(callback);
  }
  bool pollable() const override { return !events_.empty(); }

  // A baseline's slow calls are free, and its NIC checks no memory keys.
  const Processor& processor() const override { return processor_; }
  void set_timed(bool timed) override { is_timed_ = timed; }
  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access /*access*/) override {
    return std::make_unique<verbs::MemoryRegion>(bytes, /*key=*/0);
  }

  Status Start(uint64_t seed) override {
    random_ = Random(seed);
    return {};
  }

  // The kernel closes the sockets of a process that has gone, so its peers learn of it.
  void Stop() override {
    for (auto& [id, connection] : connections_) {
      if (connection.open()) connection.Close(Code::kCancelled, Code::kPeerReset);
    }
    connections_.clear();
    closed_.clear();
    events_ = {};
    exposures_.clear();
    processor_.Interrupt(fabric_.now());
  }

  Result<ConnectionId> Connect(Transport& peer, std::span<const std::byte> data,
                               const ConnectionOptions& options) override {
    std::vector<rc::Agreement> agreements(setting_.queue_pairs);
    for (rc::Agreement& agreement : agreements) {
      agreement = {.path = setting_.next_path++,
                   .flow_label = 1 + random_.Next32() % kFlowLabels,
                   .first_sequence = setting_.first_sequence.value_or(random_.Next32()),
                   .priority = options.priority,
                   .is_selective = setting_.is_selective};
    }
    rc::Connection& connection = Add();
    connection.Connect(dynamic_cast<RcTransport&>(peer).Add(), agreements, data);
    return connection.id();
  }

  Status Accept(ConnectionId id, std::span<const std::byte> data,
                const ConnectionOptions& /*options*/) override {
    return IfOpen(id, [&](rc::Connection& connection) { connection.Accept(data); });
  }
  Status Reject(ConnectionId id) override { return End(id, Code::kCancelled, Code::kRejected); }
  Status Close(ConnectionId id) override { return End(id, Code::kOk, Code::kOk); }
  Status Abort(ConnectionId id) override { return End(id, Code::kCancelled, Code::kPeerReset); }

  Status Send(ConnectionId id, std::span<const std::byte> message,
              const verbs::MemoryRegion* region, uint64_t tag) override {
    const Part part{message, region};
    return Post(id, {.parts = {&part, 1}, .tag = tag});
  }
  Status Receive(ConnectionId id, std::span<std::byte> buffer,
                 const verbs::MemoryRegion* /*region*/, uint64_t tag) override {
    return IfOpen(id, [&](rc::Connection& connection) { connection.Receive(buffer, tag); });
  }
  Status Post(ConnectionId id, const Work& work) override {
    return IfOpen(id, [&](rc::Connection& connection) { connection.Post(work); });
  }
  Status Expose(const Exposure& exposure) override {
    exposures_[exposure.key] = exposure;
    return {};
  }

  // The NIC does all the work.
  Time next_deadline() const override { return kNever; }
  void Progress(Time /*now*/) override {
    for (const ConnectionId id : std::exchange(closed_, {})) connections_.erase(id);
  }

  size_t Poll(std::span<Event> out) override {
    const size_t count = std::min(out.size(), events_.size());
    for (Event& event : out.first(count)) {
      event = events_.Pop();
      if (event.kind == Event::Kind::kReceived || event.kind == Event::Kind::kNotified) {
        connections_.at(event.connection).OnReceivePolled();
      }
      if (event.kind == Event::Kind::kClosed) closed_.push_back(event.connection);
    }
    return count;
  }

  Result<ConnectionInfo> Inspect(ConnectionId id) const override {
    const auto entry = connections_.find(id);
    if (entry == connections_.end()) return NotConnected();
    return entry->second.Inspect();
  }

  EndpointCounters counters() const override {
    return {.connections = static_cast<uint32_t>(connections_.size() - closed_.size())};
  }

  void Emit(const Event& event) override {
    events_.Push(event);
    OnWritten();
  }
  void OnWritten() override {
    if (on_pollable_) on_pollable_();
  }
  std::span<std::byte> Resolve(uint64_t key, uint64_t address, uint64_t size) override {
    const Exposure& exposure = exposures_.at(key);
    return {const_cast<std::byte*>(exposure.region->bytes().data()) + (address - exposure.base),
            size};
  }
  Time PayForRequest() override {
    if (is_timed_) processor_.Spend(fabric_.now(), setting_.per_request);
    return processor_.busy_until();
  }

 private:
  rc::Connection& Add() {
    const ConnectionId id{.index = next_index_++, .token = setting_.token};
    return connections_.try_emplace(id, id, nic_, *this).first->second;
  }

  template <typename Action>
  Status IfOpen(ConnectionId id, Action action) {
    const auto entry = connections_.find(id);
    if (entry == connections_.end() || !entry->second.open()) return NotConnected();
    action(entry->second);
    return {};
  }

  Status End(ConnectionId id, Code own, Code peers) {
    return IfOpen(id, [&](rc::Connection& connection) { connection.Close(own, peers); });
  }

  Fabric& fabric_;
  rc::RcNic nic_;
  RcSetting setting_;
  Processor processor_;
  bool is_timed_ = false;
  Random random_{0};
  std::function<void()> on_pollable_;

  uint32_t next_index_ = 0;
  std::map<ConnectionId, rc::Connection> connections_;
  std::vector<ConnectionId> closed_;  // Their last event has been polled.
  Fifo<Event> events_;
  std::map<uint64_t, Exposure> exposures_;  // By key.
};

}  // namespace

std::string FindUnmodelled(const FlowSpec& flow) {
  if (!flow.terms.invalid.empty()) return "invalid";
  if (flow.overlap) return "overlap";
  if (flow.shared_receives > 0) return "shared_receives";
  for (const Op op : flow.ops.turns) {
    if (IsAtomic(op)) return "op: " + std::string(NameOf(op));
    if (flow.terms.Denies(op)) return "deny";
  }
  return {};
}

Status CheckBaseline(const Scenario& scenario) {
  if (scenario.transport.kind == TransportKind::kMprud) return {};
  for (const FlowSpec& flow : scenario.workload) {
    if (const std::string what = FindUnmodelled(flow); !what.empty()) {
      return NoModel(scenario, what, "remove that key");
    }
  }
  for (const FaultSpec& fault : scenario.faults) {
    if (!HitsNics(fault.kind)) continue;
    return NoModel(scenario, "kind: " + std::string(NameOf(fault.kind)), "remove that fault");
  }
  return {};
}

std::unique_ptr<Transport> MakeBaseline(const Scenario& scenario, Fabric& fabric, uint32_t host) {
  const uint32_t queue_pairs = CountQueuePairs(scenario);
  auto transport = std::make_unique<RcTransport>(
      fabric, fabric.nic(host).info().ports,
      RcSetting{.queue_pairs = queue_pairs,
                .next_path = host * queue_pairs,
                .is_selective = scenario.transport.kind == TransportKind::kRcModern,
                .first_sequence = scenario.transport.first_sequence,
                .per_request = scenario.hosts.per_datagram});
  fabric.Plug(host, transport->network_side());
  return transport;
}

std::unique_ptr<Transport> MakeInsideTransport(Fabric& fabric, uint32_t host) {
  const std::vector<verbs::PortInfo> ports = fabric.InsidePorts(host);
  auto transport = std::make_unique<RcTransport>(
      fabric, ports,
      RcSetting{.queue_pairs = static_cast<uint32_t>(ports.size()), .token = UINT32_MAX});
  fabric.PlugInside(host, transport->network_side());
  return transport;
}

}  // namespace mprud::sim
