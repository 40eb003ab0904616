#include "sim/baseline/baseline.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/base/random.h"
#include "sim/baseline/connection.h"
#include "sim/baseline/parameters.h"
#include "sim/baseline/rc_nic.h"
#include "sim/nic/fifo.h"
#include "sim/scenario/names.h"

namespace mprud::sim {
namespace {

constexpr uint32_t kFlowLabels = (1 << 20) - 1;

uint32_t CountQueuePairs(const Scenario& scenario) {
  if (scenario.transport.kind == TransportKind::kRc) return 1;
  if (scenario.fabric.routing == Routing::kPinned) return scenario.transport.paths;
  return std::min(scenario.transport.paths, rc::kMaxStripes);
}

Error NotConnected() { return {Code::kNotConnected, "the connection is not open"}; }
Error OnlySends() { return {Code::kInvalidArgument, "a baseline only sends and receives"}; }

Error NoModel(const Scenario& scenario, const std::string& what, const char* advice) {
  return {Code::kInvalidArgument, "the baseline '" + std::string(NameOf(scenario.transport.kind)) +
                                      "' has no model of `" + what + "`; " + advice};
}

class RcTransport final : public Transport {
 public:
  RcTransport(const Scenario& scenario, Fabric& fabric, uint32_t host)
      : nic_(fabric, host),
        queue_pairs_(CountQueuePairs(scenario)),
        first_sequence_(scenario.transport.first_sequence),
        next_path_(host * queue_pairs_) {}

  ObservedNic& nic() override { return nic_; }
  const NicCounters& nic_counters() const override { return nic_.counters(); }
  void set_on_pollable(std::function<void()> callback) override {
    on_pollable_ = std::move(callback);
  }
  bool pollable() const override { return !events_.empty(); }

  // A baseline's slow calls are free, and its NIC checks no memory keys.
  Time busy_until() const override { return kAtOnce; }
  void set_timed(bool /*timed*/) override {}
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
  }

  Result<ConnectionId> Connect(Transport& peer, std::span<const std::byte> data,
                               const ConnectionOptions& options) override {
    std::vector<rc::Agreement> agreements(queue_pairs_);
    for (rc::Agreement& agreement : agreements) {
      agreement = {.path = next_path_++,
                   .flow_label = 1 + random_.Next32() % kFlowLabels,
                   .first_sequence = first_sequence_.value_or(random_.Next32()),
                   .priority = options.priority};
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
              const verbs::MemoryRegion* /*region*/, uint64_t tag) override {
    return IfOpen(id, [&](rc::Connection& connection) { connection.Send(message, tag); });
  }
  Status Receive(ConnectionId id, std::span<std::byte> buffer,
                 const verbs::MemoryRegion* /*region*/, uint64_t tag) override {
    return IfOpen(id, [&](rc::Connection& connection) { connection.Receive(buffer, tag); });
  }
  Status Post(ConnectionId /*id*/, const Work& /*work*/) override { return OnlySends(); }
  Status Expose(const Exposure& /*exposure*/) override { return OnlySends(); }

  // The NIC does all the work.
  Time next_deadline() const override { return kNever; }
  void Progress(Time /*now*/) override {
    for (const ConnectionId id : std::exchange(closed_, {})) connections_.erase(id);
  }

  size_t Poll(std::span<Event> out) override {
    const size_t count = std::min(out.size(), events_.size());
    for (Event& event : out.first(count)) {
      event = events_.Pop();
      if (event.kind == Event::Kind::kReceived) connections_.at(event.connection).OnReceivePolled();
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

 private:
  rc::Connection& Add() {
    const ConnectionId id{.index = next_index_++};
    const auto emit = [this](const Event& event) {
      events_.Push(event);
      if (on_pollable_) on_pollable_();
    };
    return connections_.try_emplace(id, id, nic_, emit).first->second;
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

  rc::RcNic nic_;
  uint32_t queue_pairs_;  // Of each connection.
  std::optional<uint32_t> first_sequence_;
  uint32_t next_path_;  // Moves on, so that pinned routing spreads connections over the spines.
  Random random_{0};
  std::function<void()> on_pollable_;

  uint32_t next_index_ = 0;
  std::map<ConnectionId, rc::Connection> connections_;
  std::vector<ConnectionId> closed_;  // Their last event has been polled.
  Fifo<Event> events_;
};

}  // namespace

Status CheckBaseline(const Scenario& scenario) {
  if (scenario.transport.kind == TransportKind::kMprud) return {};
  for (const FlowSpec& flow : scenario.workload) {
    if (!flow.terms.invalid.empty()) return NoModel(scenario, "invalid", "remove that key");
    for (const Op op : flow.ops.turns) {
      if (op == Op::kSend) continue;
      return NoModel(scenario, "op: " + std::string(NameOf(op)), "use op: send");
    }
  }
  for (const FaultSpec& fault : scenario.faults) {
    if (!HitsNics(fault.kind)) continue;
    return NoModel(scenario, "kind: " + std::string(NameOf(fault.kind)), "remove that fault");
  }
  return {};
}

std::unique_ptr<Transport> MakeBaseline(const Scenario& scenario, Fabric& fabric, uint32_t host) {
  return std::make_unique<RcTransport>(scenario, fabric, host);
}

}  // namespace mprud::sim
