#include "sim/run/host.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/base/random.h"
#include "sim/run/outcome.h"

namespace mprud::sim {
namespace {

constexpr size_t kEventBurst = 64;
constexpr Duration kRetryInterval = std::chrono::microseconds(100);

// For each end on the host, so that the cost of inspecting does not grow with their number.
constexpr Duration kInspectionInterval = std::chrono::microseconds(2);

// A search for stray bytes after every turn would cost a long run far more than its messages do.
// So a host may look at so many bytes, and at some more for each turn.
constexpr int64_t kFirstScanBytes = 4 << 20;
constexpr int64_t kScanBytesPerTurn = 256;
constexpr size_t kEndsPerScan = 4;

}  // namespace

Host::Host(uint32_t number, const std::string& name, std::unique_ptr<Transport> transport,
           const Setting& setting)
    : number_(number),
      name_(name),
      fabric_(setting.fabric),
      clock_(setting.clock),
      seed_(setting.seed),
      findings_(setting.findings),
      tap_(setting.tap),
      after_turn_(setting.after_turn),
      watch_(name, transport->nic(), findings_),
      alarm_(fabric_, [this] { Turn(); }),
      scan_allowance_(kFirstScanBytes),
      events_(kEventBurst) {
  transports_.emplace_back(std::move(transport))->set_on_pollable([this] { alarm_.Set(kAtOnce); });
  watch_.set_label_own([this](std::span<const std::byte> bytes) { return tap_.Read(bytes); });
}

Host::~Host() {
  for (const auto& transport : transports_) transport->set_on_pollable(nullptr);
}

void Host::AddInside(std::unique_ptr<Transport> transport) {
  watch_.Observe(transport->nic());
  transports_.emplace_back(std::move(transport))->set_on_pollable([this] { alarm_.Set(kAtOnce); });
}

void Host::AddPool(uint32_t count, uint64_t buffer_bytes, std::span<std::byte> memory) {
  pool_ = std::make_unique<ReceivePool>(count, buffer_bytes, memory, watch_, findings_);
}

Counter& Host::MakeCounter() {
  if (counter_ == nullptr) counter_ = std::make_unique<Counter>(name_, findings_);
  return *counter_;
}

Status Host::StartProcess() {
  const uint64_t seed = Mix(Mix(Mix(seed_) + number_) + ++life_);
  for (const auto& transport : transports_) {
    transport->set_timed(false);
    if (const Status started = transport->Start(seed); !started.ok()) {
      return Error{started.code(), fmt::format("cannot make the endpoint of {}: {}", name_,
                                               started.error().message)};
    }
  }
  is_running_ = true;
  for (FlowEnd* end : ends_) end->OnProcessStart();
  StartShared();
  set_timed(timed_);
  alarm_.Set(kAtOnce);
  return {};
}

void Host::StartShared() {
  Transport& endpoint = *transports_.front();
  if (counter_ != nullptr) {
    const verbs::MemoryRegion* word =
        Keep(endpoint.Register(counter_->memory(), verbs::Access::kWritable));
    Took("Expose()", endpoint.Expose({word, kCounterKey, 0, Exposure::kAtomic}));
  }
  if (pool_ == nullptr) return;
  pool_->Clear();
  pool_region_ = Register(endpoint, pool_->memory(), verbs::Access::kWritable);
  for (size_t index = 0; index < pool_->size(); ++index) PostShared(index);
}

void Host::PostShared(size_t index) {
  if (is_closing_) return;
  Took("ReceiveShared()",
       transports_.front()->ReceiveShared(pool_->BufferAt(index), pool_region_, index));
}

void Host::EndProcess() {
  if (!is_running_) return;
  for (FlowEnd* end : ends_) end->Inspect();
  rare_ += transports_.front()->counters().rare;
  is_running_ = false;
  for (const auto& transport : transports_) transport->Stop();
  owners_.clear();
  wakes_.clear();
  for (FlowEnd* end : ends_) end->OnProcessEnd();
  regions_.clear();

  const NicCounters& left = nic_counters();
  if (left.queue_pairs.live + left.address_handles.live + left.regions.live > 0) {
    Object(Rule::kLeak,
           fmt::format("was destroyed, but left {} queue pairs, {} address handles and {} regions",
                       left.queue_pairs.live, left.address_handles.live, left.regions.live));
  }
}

void Host::set_timed(bool timed) {
  timed_ = timed;
  transports_.front()->set_timed(timed);
}

void Host::BeginPause(bool for_ever) {
  ++pauses_;
  paused_for_ever_ |= for_ever;
}

void Host::EndPause() {
  --pauses_;
  alarm_.Set(kAtOnce);
}

void Host::BeginClosing() {
  pauses_ = 0;
  is_closing_ = true;
  for (size_t index = 0; is_running_ && pool_ != nullptr && index < pool_->size(); ++index) {
    transports_.front()->CancelShared(index);
  }
  alarm_.Set(kAtOnce);
}

void Host::CheckResting() {
  if (counter_ != nullptr) counter_->CheckResting();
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
  if (!is_running_) return true;
  const EndpointCounters held = transports_.front()->counters();
  return owners_.empty() &&
         (held.connections | held.lanes_leased | held.slots_posted | held.buffers_in_use |
          held.operations_in_use | held.transmissions_in_flight) == 0;
}

void Host::ObjectToLeftovers() {
  if (Drained()) return;
  const EndpointCounters held = transports_.front()->counters();
  Object(
      Rule::kLeak,
      fmt::format("still holds {} connections, {} lanes, {} slots, {} buffers, {} operations and "
                  "{} transmissions, and owes {} close events, long after every flow was closed",
                  held.connections, held.lanes_leased, held.slots_posted, held.buffers_in_use,
                  held.operations_in_use, held.transmissions_in_flight, owners_.size()));
}

void Host::Add(uint32_t flow, FlowEnd& end) {
  ends_.push_back(&end);
  if (flow < kDetailedFlows) detailed_ends_.push_back(&end);
}

void Host::Bind(ConnectionId id, const Greeting& greeting, FlowEnd& end) {
  owners_[id] = &end;
  tap_.Name(id, greeting.flow, greeting.attempt);
}

const verbs::MemoryRegion* Host::Register(Transport& transport, std::span<const std::byte> bytes,
                                          verbs::Access access) {
  return bytes.empty() ? nullptr : Keep(transport.RegisterBuffers(bytes, access));
}

const verbs::MemoryRegion* Host::Keep(Result<std::unique_ptr<verbs::MemoryRegion>> region) {
  if (!region.ok()) {
    findings_.Add(Rule::kDevice, region.error().message);
    return nullptr;
  }
  return regions_.emplace_back(*std::move(region)).get();
}

void Host::Wake(FlowEnd& end, Time at) {
  if (!is_running_) return;
  wakes_.emplace(at, &end);
  alarm_.Set(at);
}

std::optional<Greeting> Host::GreetingOn(Transport& transport, ConnectionId id) {
  const Result<ConnectionInfo> info = transport.Inspect(id);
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

bool Host::Defers(Code code, FlowEnd& end) {
  if (code == Code::kDeviceFailure) Wake(end, now() + kRetryInterval);
  return code == Code::kDeviceFailure;
}

bool Host::pollable() const {
  return std::ranges::any_of(transports_,
                             [](const auto& transport) { return transport->pollable(); });
}

void Host::Turn() {
  if (!is_running_ || pauses_ > 0) return;
  const Processor& processor = transports_.front()->processor();
  if (processor.busy_until() > now()) return alarm_.Set(processor.busy_until());
  if (spin_guard_.Spins(now(), pollable())) {
    Object(Rule::kProgress,
           fmt::format("spins: it took {} turns while next to no time passed", SpinGuard::kTurns));
  }
  AdvanceDueEnds();
  for (const auto& transport : transports_) transport->Progress(now());
  clock_.AwaitWork(processor.busy_until());
  for (const auto& transport : transports_) HandleEvents(*transport);
  std::erase_if(lookers_, [](const auto& entry) { return !entry.second->Look(); });
  InspectNowAndThen();
  ScanNowAndThen();

  clock_.EndTurn();
  const Time next_wake = wakes_.empty() ? kNever : wakes_.begin()->first;
  alarm_.Set(pollable() ? kAtOnce : std::min(transports_.front()->next_deadline(), next_wake));
  after_turn_();
}

void Host::AdvanceDueEnds() {
  while (!wakes_.empty() && wakes_.begin()->first <= now()) {
    wakes_.extract(wakes_.begin()).mapped()->Advance();
  }
}

// Nothing may wait for a later turn: the peer may already have been told of a delivery.
void Host::HandleEvents(Transport& transport) {
  while (const size_t count = transport.Poll(events_)) {
    for (const Event& event : std::span(events_).first(count)) {
      // A shared receive that was taken back unused.
      if (pool_ != nullptr && is_closing_ && event.code == Code::kCancelled &&
          event.connection == ConnectionId()) {
        continue;
      }
      FlowEnd* end = OwnerOf(transport, event);
      if (end == nullptr) return;
      end->OnEvent(event);
      if (event.kind == Event::Kind::kClosed) owners_.erase(event.connection);
      end->Advance();
    }
  }
}

FlowEnd* Host::OwnerOf(Transport& transport, const Event& event) {
  if (event.kind == Event::Kind::kConnectRequest) {
    const std::optional<Greeting> greeting = GreetingOn(transport, event.connection);
    if (greeting && listeners_.contains(greeting->flow)) {
      Bind(event.connection, *greeting, *listeners_[greeting->flow]);
    }
  }
  const auto owner = owners_.find(event.connection);
  if (owner != owners_.end()) return owner->second;
  Object(Rule::kCompletion, "gave an event for a connection that has closed or was never made");
  return nullptr;
}

void Host::InspectNowAndThen() {
  if (now() < next_inspection_) return;
  next_inspection_ = now() + kInspectionInterval * detailed_ends_.size();
  for (FlowEnd* end : detailed_ends_) end->Inspect();
}

void Host::ScanNowAndThen() {
  scan_allowance_ += kScanBytesPerTurn;
  for (size_t left = std::min(ends_.size(), kEndsPerScan); left > 0 && scan_allowance_ > 0;
       --left) {
    scan_allowance_ -= static_cast<int64_t>(ends_[next_scanned_++ % ends_.size()]->Scan());
  }
}

void Host::Object(Rule rule, std::string_view what) {
  findings_.Add(rule, fmt::format("the endpoint of {} {}", name_, what));
}

}  // namespace mprud::sim
