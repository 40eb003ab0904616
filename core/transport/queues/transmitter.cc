#include "core/transport/queues/transmitter.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <new>
#include <utility>

namespace mprud {
namespace {

constexpr size_t kPollBurst = 128;

// A queue pair that breaks again and again must not take all of the loop's time.
constexpr Duration kRepairInterval = std::chrono::microseconds(500);

constexpr uint32_t kLifelineDepth = 64;

// A queue that a higher priority starves must not keep ever more address handles alive.
constexpr size_t kManyRetired = 1024;
constexpr Duration kLongestCrowded = std::chrono::seconds(1);

}  // namespace

Status Transmitter::Open(uint8_t priority) {
  if (opened_.Contains(priority)) return {};
  const uint32_t count = shape_.queues_in_set() + (opened_.empty() ? shape_.ports : 0);
  const size_t header_bytes = SendQueue::HeaderBytes(shape_.depth, shape_.mtu);
  // NOLINTNEXTLINE(*-avoid-c-arrays)
  Set set{.headers = std::make_unique_for_overwrite<std::byte[]>(count * header_bytes)};
  const std::span<std::byte> headers(set.headers.get(), count * header_bytes);
  auto region = device_.Register(headers, verbs::Access::kWritable);
  if (!region.ok()) return region.error();
  set.region = *std::move(region);
  // Every request can complete as flushed, also while those from before a reset still wait.
  auto completions = device_.CreateCompletionQueue(2 * count * shape_.report_depth());
  if (!completions.ok()) return completions.error();
  set.completions = *std::move(completions);

  const auto first = static_cast<uint32_t>(queues_.size());
  for (uint32_t index = 0; index < count; ++index) {
    const bool is_lifeline = index >= shape_.queues_in_set();
    const uint32_t port =
        is_lifeline ? index - shape_.queues_in_set() : index / shape_.queues_per_port();
    const bool is_for_reports = index % shape_.queues_per_port() >= shape_.queues();
    uint32_t depth = is_for_reports ? shape_.report_depth() : shape_.depth;
    if (is_lifeline) depth = kLifelineDepth;
    auto queue_pair = device_.CreateQueuePair({.port = port,
                                               .q_key = wire::kSharedQKey,
                                               .send_depth = depth,
                                               .send_completions = set.completions.get(),
                                               .receive_completions = set.completions.get()});
    if (!queue_pair.ok()) {
      queues_.resize(first);
      return queue_pair.error();
    }
    queues_.push_back(std::make_unique<SendQueue>(
        *std::move(queue_pair), first + index, depth,
        headers.subspan(index * header_bytes, header_bytes), set.region->key(), shared_));
    queues_.back()->set_port_up(!ports_down_.Contains(port));
    if (!has_stages_ || is_for_reports) continue;
    if (Status status = queues_.back()->OpenStage(device_, shape_.mtu); !status.ok()) {
      queues_.resize(first);
      return status;
    }
  }
  shared_.staged.reserve(queues_.size());
  sets_.push_back(std::move(set));
  first_[priority] = first;
  opened_.Insert(priority);
  return {};
}

Status Transmitter::OpenStages() {
  for (const uint32_t priority : opened_) {
    for (uint32_t index = 0; index < shape_.queues_in_set(); ++index) {
      if (index % shape_.queues_per_port() >= shape_.queues()) continue;
      Status status = SetOf(static_cast<uint8_t>(priority))[index]->OpenStage(device_, shape_.mtu);
      if (!status.ok()) return status;
    }
  }
  has_stages_ = true;
  return {};
}

Transmitter::Polled Transmitter::TakeCompletions() {
  std::array<verbs::Completion, kPollBurst> burst;  // NOLINT(*-member-init): Poll() fills it.
  Polled polled;
  for (const Set& set : sets_) {
    const size_t count = set.completions->Poll(burst);
    for (const verbs::Completion& completion : std::span(burst).first(count)) {
      SendQueue& completed = *queues_[SendQueue::IndexOf(completion)];
      completed.OnCompletion(completion);
      any_broken_ |= completed.broken();
    }
    polled = {.any = polled.any || count > 0, .more = polled.more || count == kPollBurst};
  }
  return polled;
}

Transmitter::Polled Transmitter::Poll(Time now) {
  Polled polled = TakeCompletions();
  polled.any |= std::exchange(was_expedited_, false);
  if (any_broken_ && now >= next_repair_ && !polled.more) {
    RepairQueues(now);
    polled.any = true;
  }
  if (!retired_.empty()) DestroyRetired(now);
  return polled;
}

void Transmitter::DestroyRetired(Time now) {
  if (now - kLongestCrowded >= crowded_since_) {
    Expedite(retired_[retired_.size() / 2].ticket, queues_);
  }
  const size_t before = retired_.size();
  while (!retired_.empty() && HasPassed(retired_.front().ticket, queues_)) retired_.pop_front();
  const bool is_stuck = retired_.size() == before && before > kManyRetired;
  crowded_since_ = is_stuck ? std::min(crowded_since_, now) : kNever;
}

void Transmitter::RepairQueues(Time now) {
  any_broken_ = false;
  next_repair_ = now + kRepairInterval;
  for (const auto& queue : queues_) {
    if (!queue->broken()) continue;
    counters_.rare.Note("send_queue_reset");
    queue->Reset();
    ++counters_.queue_pair_resets;
    any_broken_ |= queue->broken();
  }
}

void Transmitter::Flush() {
  for (SendQueue* staged : shared_.staged) {
    staged->Flush(/*has_sequel=*/staged != shared_.staged.back());
    any_broken_ |= staged->broken();
  }
  shared_.staged.clear();
  ++shared_.epoch;
  hurry_at_ = hurried_ = 0;
}

void Transmitter::SetPortUp(uint32_t port, bool up) {
  up ? ports_down_.Erase(port) : ports_down_.Insert(port);
  if (!opened_.empty()) lifeline(port).set_port_up(up);
  const uint32_t count = shape_.queues_per_port();
  for (const uint32_t priority : opened_) {
    for (uint32_t i = 0; i < count; ++i) {
      queues_[first_[priority] + port * count + i]->set_port_up(up);
    }
  }
}

bool Transmitter::HasPassed(uint64_t ticket, Queues queues) {
  return std::ranges::all_of(queues, [&](const auto& queue) { return queue->HasPassed(ticket); });
}

void Transmitter::Purge(uint64_t ticket, Queues queues) {
  if (HasPassed(ticket, queues)) return;
  was_expedited_ = true;
  while (TakeCompletions().more) continue;
  Expedite(ticket, queues);
}

void Transmitter::Expedite(uint64_t ticket, Queues queues) {
  for (const auto& queue : queues) {
    if (queue->HasPassed(ticket)) continue;
    counters_.rare.Note("send_queue_expedited");
    was_expedited_ = true;
    queue->Reset();
    ++counters_.queue_pair_resets;
    any_broken_ |= queue->broken();
  }
}

void Transmitter::Retire(std::unique_ptr<verbs::AddressHandle> handle) {
  if (handle == nullptr) return;
  try {
    retired_.emplace_back() = {std::move(handle), ticket()};
  } catch (const std::bad_alloc&) {
    Purge(ticket(), queues_);  // Destructors call this, so the handle must go now.
  }
}

Time Transmitter::deadline() const {
  if (!shared_.staged.empty() || was_expedited_) return kAtOnce;
  if (!retired_.empty() && HasPassed(retired_.front().ticket, queues_)) return kAtOnce;
  return any_broken_ ? next_repair_ : kNever;
}

}  // namespace mprud
