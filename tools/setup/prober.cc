#include "tools/setup/prober.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <system_error>
#include <utility>

#include "backends/os/interfaces.h"
#include "backends/os/random.h"
#include "core/wire/format.h"

namespace mprud::setup {
namespace {

constexpr uint32_t kDepth = 64;

// How long a silent path is awaited: while no path has answered, and after one has.
constexpr Duration kWaitForAny = std::chrono::seconds(3);
constexpr Duration kWaitForRest = std::chrono::milliseconds(200);

// The immediate says it all, so every ping is sent from one buffer and received into another.
constexpr uint32_t kAnswerBit = 1U << 31;
constexpr uint32_t kSizeBits = 15;
static_assert(wire::kMaxMtu < 1U << kSizeBits);
constexpr uint32_t kReceiveBytes = verbs::kGrhBytes + wire::kMaxMtu;

uint32_t ImmediateOf(const Ping& ping) { return uint32_t{ping.round} << kSizeBits | ping.size; }

Ping PingOf(uint32_t immediate) {
  return {static_cast<uint16_t>(immediate >> kSizeBits), immediate % (1U << kSizeBits)};
}

}  // namespace

Result<std::unique_ptr<Prober>> Prober::Create(verbs::Device& device,
                                               std::span<const verbs::Gid> sources, uint32_t mtu,
                                               uint64_t seed) {
  auto prober = std::make_unique<Prober>(device, seed);
  prober->memory_.resize(kReceiveBytes + wire::kMaxMtu);
  auto region = device.Register(prober->memory_, verbs::Access::kWritable);
  if (!region.ok()) return region.error();
  prober->region_ = *std::move(region);
  // Sends and receives, twice over for those from before a reset.
  auto completions =
      device.CreateCompletionQueue(static_cast<uint32_t>(4 * kDepth * sources.size()));
  if (!completions.ok()) return completions.error();
  prober->completions_ = *std::move(completions);
  for (const verbs::Gid& source : sources) {
    if (const Status status = prober->AddPath(source, mtu); !status.ok()) return status.error();
  }
  return prober;
}

Status Prober::AddPath(const verbs::Gid& source, uint32_t mtu) {
  const std::vector<verbs::PortInfo>& ports = device_.info().ports;
  for (uint32_t port = 0; port < ports.size(); ++port) {
    const auto address = std::ranges::find(ports[port].addresses, source, &verbs::Address::gid);
    if (address == ports[port].addresses.end()) continue;
    const uint32_t q_key = static_cast<uint32_t>(os::DrawSecret()) >> 1;
    auto queue_pair = device_.CreateQueuePair({.port = port,
                                               .q_key = q_key,
                                               .send_depth = kDepth,
                                               .receive_depth = kDepth,
                                               .send_completions = completions_.get(),
                                               .receive_completions = completions_.get()});
    if (!queue_pair.ok()) return queue_pair.error();
    const ProbeContact own{*address, (*queue_pair)->number(), q_key,
                           std::min({mtu, ports[port].mtu, wire::kMaxMtu})};
    paths_.push_back({.port = port, .own = own, .queue_pair = *std::move(queue_pair)});
    PostReceives(paths_.back(), kDepth);
    return {};
  }
  return Error{Code::kDeviceFailure,
               "the device has lost the address " + os::FormatGid(source) + "; try again"};
}

ProbeContacts Prober::contacts() const {
  ProbeContacts contacts;
  for (const Path& path : paths_) contacts.push_back(path.own);
  return contacts;
}

Status Prober::Aim(const ProbeContacts& peer, const ProbeGoal& goal) {
  constexpr uint32_t kFlowLabels = 0xfffff;
  goal_ = goal;
  Status failure;
  for (size_t i = 0; i < paths_.size(); ++i) {
    Path& path = paths_[i];
    path.peer = peer[i];
    auto handle = device_.CreateAddressHandle(
        {path.port, path.own.address, path.peer.address, 1 + random_.Next32() % kFlowLabels});
    if (handle.ok()) {
      path.handle = *std::move(handle);
    } else {
      failure = handle.error();
      trouble_ = handle.error().message;
    }
  }
  const bool any = std::ranges::any_of(paths_, [](const Path& p) { return p.handle != nullptr; });
  return any ? Status() : failure;
}

bool Prober::Turn(Time now) {
  if (!started_) {
    started_ = now;
    for (Path& path : paths_) {
      goal_.most = std::min(path.own.mtu, path.peer.mtu);
      path.probe.emplace(goal_, now);
    }
  }
  // The device does its chores in this call. An endpoint will read the ports' states afresh.
  std::array<verbs::DeviceEvent, 8> events{};
  for (size_t polled = events.size(); polled == events.size();) {
    polled = device_.PollEvents(events);
    for (const verbs::DeviceEvent& event : std::span(events).first(polled)) {
      if (event.kind != verbs::DeviceEvent::Kind::kUnsent) continue;
      trouble_ = "this host would not send them: " + std::generic_category().message(event.error);
    }
  }
  std::array<verbs::Completion, 4 * kDepth> burst{};
  const size_t count = completions_->Poll(burst);
  for (const verbs::Completion& completion : std::span(burst).first(count)) {
    OnCompletion(completion, now);
  }
  const Time dead_at = DeadAt();
  bool sent = false;
  for (Path& path : paths_) {
    for (const Ping& ping : path.probe->Poll(now, dead_at)) {
      Send(path, ImmediateOf(ping), ping.size);
      sent = true;
    }
  }
  return sent || count > 0;
}

// Where the first answer was slow to come, the others may be too. Samples are for a diagnosis,
// which had better be right than quick.
Time Prober::DeadAt() const {
  const Time latest = *started_ + kWaitForAny;
  if (!first_answer_) return latest;
  const Time patient = goal_.samples > 0 ? latest : *started_ + 4 * (*first_answer_ - *started_);
  return std::max(std::min(patient, latest), *first_answer_ + kWaitForRest);
}

bool Prober::done() const {
  return started_ && std::ranges::all_of(paths_, [](const Path& p) { return p.probe->done(); });
}

std::vector<ProbeResult> Prober::results() const {
  std::vector<ProbeResult> results;
  results.reserve(paths_.size());
  for (const Path& path : paths_) results.push_back(path.probe->result());
  return results;
}

uint64_t Prober::IdOf(const Path& path, bool is_receive) const {
  return uint64_t{path.life} << 32 | (&path - paths_.data()) << 1 | (is_receive ? 1 : 0);
}

void Prober::PostReceives(Path& path, uint32_t count) {
  const verbs::ReceiveRequest request{
      IdOf(path, true), 1, {{{memory_.data(), kReceiveBytes, region_->key()}}}};
  for (uint32_t i = 0; i < count; ++i) {
    if (path.queue_pair->PostReceives({&request, 1}) == 0) {
      trouble_ = "the device refused to post a receive; run `mprud doctor`";
    }
  }
}

// What finds the queue full is lost, as it might have been on the way.
void Prober::Send(Path& path, uint32_t immediate, uint32_t size) {
  if (path.handle == nullptr) return;
  const verbs::SendRequest request{.id = IdOf(path, false),
                                   .handle = path.handle.get(),
                                   .remote_queue_pair = path.peer.queue_pair,
                                   .remote_q_key = path.peer.q_key,
                                   .immediate = immediate,
                                   .entry_count = static_cast<uint8_t>(size == 0 ? 0 : 1),
                                   .signalled = true,
                                   .entries = {{{&memory_[kReceiveBytes], size, region_->key()}}}};
  path.queue_pair->PostSends({&request, 1});
}

void Prober::OnCompletion(const verbs::Completion& completion, Time now) {
  Path& path = paths_[static_cast<uint32_t>(completion.id) >> 1];
  if (completion.id >> 32 != path.life) return;
  if (completion.status != verbs::CompletionStatus::kOk) {
    // Soft-RoCE fails a queue pair that sends on a link that is down.
    ++path.life;
    if (const Status status = path.queue_pair->Reset(path.own.q_key); status.ok()) {
      PostReceives(path, kDepth);
    } else {
      trouble_ = status.error().message;
    }
    return;
  }
  if (completion.id != IdOf(path, true)) return;
  PostReceives(path, 1);
  if (!completion.has_immediate) return;
  const Ping ping = PingOf(completion.immediate);
  if ((completion.immediate & kAnswerBit) != 0) {
    if (!first_answer_) first_answer_ = now;
    path.probe->OnAnswer(ping, now);
  } else if (completion.length == verbs::kGrhBytes + ping.size) {
    Send(path, completion.immediate | kAnswerBit, 0);
  }
}

}  // namespace mprud::setup
