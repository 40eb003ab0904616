#include "core/transport/transmitter.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <utility>

namespace mprud {
namespace {

constexpr size_t kPollBurst = 128;

// A queue pair that breaks again and again must not take all of the loop's time.
constexpr Duration kRepairInterval = std::chrono::microseconds(500);

}  // namespace

verbs::SendRequest& StageDatagram(SendQueue& queue, const Destination& to,
                                  const wire::Header& header, wire::Bytes body, wire::Bytes tail) {
  verbs::SendRequest& request = queue.Stage(1).front();
  const std::span<std::byte> bytes =
      queue.AllocateHeader(sizeof(header) + body.size() + tail.size());
  std::memcpy(bytes.data(), &header, sizeof(header));
  std::ranges::copy(tail, std::ranges::copy(body, bytes.data() + sizeof(header)).out);
  request.handle = to.handle;
  request.remote_queue_pair = to.shared_queue;
  request.remote_q_key = wire::kSharedQKey;
  request.immediate = to.connection_index;
  request.entry_count = 1;
  request.entries[0] = {bytes.data(), static_cast<uint32_t>(bytes.size()), queue.header_key()};
  return request;
}

Status Transmitter::Open(verbs::Device& device, const Shape& shape, std::span<std::byte> headers,
                         uint32_t key) {
  const uint32_t count = shape.ports * shape.queues_per_port();
  // Every request can complete as flushed, also while those from before a reset still wait.
  auto completions = device.CreateCompletionQueue(2 * count * shape.report_depth());
  if (!completions.ok()) return completions.error();
  completions_ = *std::move(completions);
  shape_ = shape;
  shared_.key = key;
  shared_.staged.reserve(count);

  const size_t header_bytes = SendQueue::HeaderBytes(shape.depth, shape.mtu);
  for (uint32_t index = 0; index < count; ++index) {
    const bool is_for_reports = index % shape.queues_per_port() >= shape.queues();
    const uint32_t depth = is_for_reports ? shape.report_depth() : shape.depth;
    auto queue_pair = device.CreateQueuePair({.port = index / shape.queues_per_port(),
                                              .q_key = wire::kSharedQKey,
                                              .send_depth = depth,
                                              .send_completions = completions_.get(),
                                              .receive_completions = completions_.get()});
    if (!queue_pair.ok()) return queue_pair.error();
    queues_.push_back(
        std::make_unique<SendQueue>(*std::move(queue_pair), index, depth,
                                    headers.subspan(index * header_bytes, header_bytes), shared_));
  }
  return {};
}

Transmitter::Polled Transmitter::Poll(Time now) {
  std::array<verbs::Completion, kPollBurst> burst;  // NOLINT(*-member-init): Poll() fills it.
  const size_t count = completions_->Poll(burst);
  for (const verbs::Completion& completion : std::span(burst).first(count)) {
    SendQueue& completed = *queues_[SendQueue::IndexOf(completion)];
    completed.OnCompletion(completion);
    any_broken_ |= completed.broken();
  }
  Polled polled{.any = count > 0, .more = count == kPollBurst};
  if (any_broken_ && now >= next_repair_ && !polled.more) {
    RepairQueues(now);
    polled.any = true;
  }
  while (!retired_.empty() && HasPassed(retired_.front().ticket)) retired_.pop_front();
  return polled;
}

void Transmitter::RepairQueues(Time now) {
  any_broken_ = false;
  next_repair_ = now + kRepairInterval;
  for (const auto& queue : queues_) {
    if (!queue->broken()) continue;
    queue->Reset();
    ++counters_.queue_pair_resets;
    any_broken_ |= queue->broken();
  }
}

void Transmitter::Flush() {
  for (SendQueue* staged : shared_.staged) {
    staged->Flush();
    any_broken_ |= staged->broken();
  }
  shared_.staged.clear();
  ++shared_.epoch;
}

void Transmitter::SetPortUp(uint32_t port, bool up) {
  const uint32_t count = shape_.queues_per_port();
  for (uint32_t i = 0; i < count; ++i) queues_[port * count + i]->set_port_up(up);
}

bool Transmitter::HasPassed(uint64_t ticket) const {
  return std::ranges::all_of(queues_, [&](const auto& queue) { return queue->HasPassed(ticket); });
}

void Transmitter::Expedite(uint64_t ticket) {
  for (const auto& queue : queues_) {
    if (queue->HasPassed(ticket)) continue;
    queue->Reset();
    ++counters_.queue_pair_resets;
    any_broken_ |= queue->broken();
  }
}

void Transmitter::Retire(std::unique_ptr<verbs::AddressHandle> handle) {
  if (handle != nullptr) retired_.push_back({std::move(handle), ticket()});
}

Time Transmitter::deadline() const {
  if (!shared_.staged.empty()) return kAtOnce;
  if (!retired_.empty() && HasPassed(retired_.front().ticket)) return kAtOnce;
  return any_broken_ ? next_repair_ : kNever;
}

}  // namespace mprud
