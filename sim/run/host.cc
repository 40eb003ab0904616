#include "sim/run/host.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/base/random.h"

namespace mprud::sim {
namespace {

constexpr size_t kEventBurst = 64;

// For each end on the host, so that the cost of inspecting does not grow with their number.
constexpr Duration kInspectionInterval = std::chrono::microseconds(2);

// While it lives, the NIC's slow calls take no time.
class Untimed {
 public:
  explicit Untimed(Nic& nic) : nic_(nic), costs_(nic.costs()) {
    nic_.set_costs(SlowCallCosts::Free());
  }
  ~Untimed() { nic_.set_costs(costs_); }

 private:
  Nic& nic_;
  SlowCallCosts costs_;
};

}  // namespace

Host::Host(uint32_t number, Fabric& fabric, const EndpointConfig& config, Findings& findings,
           std::function<void()> after_turn)
    : number_(number),
      fabric_(fabric),
      nic_(fabric.nic(number)),
      config_(config),
      findings_(findings),
      after_turn_(std::move(after_turn)),
      watch_(number, nic_, findings),
      alarm_(fabric, [this] { Turn(); }),
      events_(kEventBurst) {
  nic_.set_on_pollable([this] { alarm_.Set(kAtOnce); });
}

Host::~Host() { nic_.set_on_pollable(nullptr); }

Status Host::StartProcess() {
  EndpointConfig config = config_;
  config.seed = Mix(Mix(Mix(config_.seed) + number_) + ++life_);
  nic_.ForgetProcess();
  const Untimed untimed(nic_);
  Result<std::unique_ptr<Endpoint>> endpoint = Endpoint::Create(nic_, config);
  if (!endpoint.ok()) {
    return Error{endpoint.code(), fmt::format("cannot make the endpoint of h{}: {}", number_,
                                              endpoint.error().message)};
  }
  endpoint_ = *std::move(endpoint);
  for (FlowEnd* end : ends_) end->OnProcessStart();
  alarm_.Set(kAtOnce);
  return {};
}

void Host::EndProcess() {
  if (!endpoint_) return;
  for (FlowEnd* end : ends_) end->Inspect();
  endpoint_.reset();
  owners_.clear();
  wakes_.clear();
  for (FlowEnd* end : ends_) end->OnProcessEnd();
  regions_.clear();

  const NicCounters& left = nic_.counters();
  if (left.queue_pairs.live + left.address_handles.live + left.regions.live > 0) {
    Object(Rule::kLeak,
           fmt::format("was destroyed, but left {} queue pairs, {} address handles and {} regions",
                       left.queue_pairs.live, left.address_handles.live, left.regions.live));
  }
}

void Host::BeginPause(bool for_ever) {
  ++pauses_;
  paused_for_ever_ |= for_ever;
}

void Host::EndPause() {
  --pauses_;
  alarm_.Set(kAtOnce);
}

void Host::LiftPauses() {
  pauses_ = 0;
  alarm_.Set(kAtOnce);
}

void Host::BeginRestart(bool for_ever) {
  ++restarts_;
  gone_for_ever_ |= for_ever;
  EndProcess();
}

void Host::EndRestart() {
  if (--restarts_ > 0) return;
  const Status status = StartProcess();
  if (!status.ok()) findings_.Add(Rule::kProgress, status.error().message);
}

bool Host::Drained() const {
  if (!endpoint_) return true;
  const EndpointCounters held = endpoint_->counters();
  return owners_.empty() &&
         (held.connections | held.lanes_leased | held.slots_posted | held.buffers_in_use |
          held.operations_in_use | held.transmissions_in_flight) == 0;
}

void Host::ObjectToLeftovers() {
  if (Drained()) return;
  const EndpointCounters held = endpoint_->counters();
  Object(
      Rule::kLeak,
      fmt::format("still holds {} connections, {} lanes, {} slots, {} buffers, {} operations and "
                  "{} transmissions, and owes {} close events, long after every flow was closed",
                  held.connections, held.lanes_leased, held.slots_posted, held.buffers_in_use,
                  held.operations_in_use, held.transmissions_in_flight, owners_.size()));
}

const verbs::MemoryRegion* Host::Register(std::span<const std::byte> bytes, verbs::Access access) {
  Result<std::unique_ptr<verbs::MemoryRegion>> region = nic_.Register(bytes, access);
  if (!region.ok()) {
    findings_.Add(Rule::kDevice, region.error().message);
    return nullptr;
  }
  return regions_.emplace_back(*std::move(region)).get();
}

void Host::Wake(FlowEnd& end, Time at) {
  if (!endpoint_) return;
  wakes_.emplace(at, &end);
  alarm_.Set(at);
}

std::optional<Greeting> Host::GreetingOn(ConnectionId id) {
  const Result<ConnectionInfo> info = endpoint_->Inspect(id);
  std::optional<Greeting> greeting = info.ok() ? Greeting::From(info->private_data) : std::nullopt;
  if (!greeting) Object(Rule::kContent, "lost or changed the private data of a connection");
  return greeting;
}

bool Host::Took(std::string_view call, const Status& status) {
  if (!status.ok() && status.code() != Code::kNotConnected) {
    Object(Rule::kProgress, fmt::format("refused a valid {}: {}", call, status.error().message));
  }
  return status.ok();
}

void Host::Turn() {
  if (!endpoint_ || pauses_ > 0) return;
  if (nic_.busy_until() > now()) {
    alarm_.Set(nic_.busy_until());
    return;
  }
  if (spin_guard_.Spins(now(), nic_.pollable())) {
    Object(Rule::kProgress,
           fmt::format("spins: it took {} turns while next to no time passed", SpinGuard::kTurns));
  }
  AdvanceDueEnds();
  endpoint_->Progress(now());
  HandleEvents();
  InspectNowAndThen();

  const Time next_wake = wakes_.empty() ? kNever : wakes_.begin()->first;
  alarm_.Set(nic_.pollable() ? kAtOnce : std::min(endpoint_->next_deadline(), next_wake));
  after_turn_();
}

void Host::AdvanceDueEnds() {
  while (!wakes_.empty() && wakes_.begin()->first <= now()) {
    wakes_.extract(wakes_.begin()).mapped()->Advance();
  }
}

// Nothing may wait for a later turn: the peer may already have been told of a delivery.
void Host::HandleEvents() {
  while (const size_t count = endpoint_->Poll(events_)) {
    for (const Event& event : std::span(events_).first(count)) {
      FlowEnd* end = OwnerOf(event);
      if (end == nullptr) return;
      end->OnEvent(event);
      if (event.kind == Event::Kind::kClosed) owners_.erase(event.connection);
      end->Advance();
    }
  }
}

FlowEnd* Host::OwnerOf(const Event& event) {
  if (event.kind == Event::Kind::kConnectRequest) {
    const std::optional<Greeting> greeting = GreetingOn(event.connection);
    if (greeting && listeners_.contains(greeting->flow)) {
      Bind(event.connection, *listeners_[greeting->flow]);
    }
  }
  const auto owner = owners_.find(event.connection);
  if (owner != owners_.end()) return owner->second;
  Object(Rule::kCompletion, "gave an event for a connection that has closed or was never made");
  return nullptr;
}

void Host::InspectNowAndThen() {
  if (now() < next_inspection_) return;
  next_inspection_ = now() + kInspectionInterval * ends_.size();
  for (FlowEnd* end : ends_) end->Inspect();
}

void Host::Object(Rule rule, std::string_view what) {
  findings_.Add(rule, fmt::format("the endpoint of h{} {}", number_, what));
}

}  // namespace mprud::sim
