#include "backends/soft/queues.h"

#include <algorithm>
#include <string>

namespace mprud::soft {
namespace {

using verbs::CompletionStatus;

template <typename Request>
size_t Enqueue(std::span<const Request> requests, size_t room, DescriptorRing<Request>& ring) {
  const size_t most = std::min(requests.size(), room);
  size_t count = 0;
  for (bool is_bad = false; count < most && !is_bad;) {
    const std::span<Request> row = ring.places();
    const Request* next = &requests[count];
    const Request* const end = next + std::min(row.size(), most - count);
    Request* place = row.data();
    while (next != end && next->entry_count <= verbs::kMaxEntries) *place++ = *next++;
    is_bad = next != end;
    ring.Fill(place - row.data());
    count += place - row.data();
  }
  return count;
}

}  // namespace

size_t CompletionQueue::Poll(std::span<verbs::Completion> out) {
  const size_t count = std::min(out.size(), ring_.size());
  ring_.PopInto(out.first(count));
  return count;
}

Status CheckPort(uint32_t port, const verbs::DeviceInfo& info) {
  if (port < info.ports.size()) return {};
  return Error{Code::kInvalidArgument, "the device has no port " + std::to_string(port) +
                                           "; its last is port " +
                                           std::to_string(info.ports.size() - 1)};
}

Status Check(const verbs::QueuePairConfig& config, const verbs::DeviceInfo& info) {
  const uint32_t depth = std::max(config.send_depth, config.receive_depth);
  if (depth > info.max_queue_depth) {
    return Error{Code::kInvalidArgument, "a queue's depth is " + std::to_string(depth) +
                                             "; ask for at most " +
                                             std::to_string(info.max_queue_depth)};
  }
  if (config.send_completions == nullptr || config.receive_completions == nullptr) {
    return Error{Code::kInvalidArgument, "a queue pair lacks a completion queue; give it both"};
  }
  return CheckPort(config.port, info);
}

QueuePair::QueuePair(uint32_t number, const KeyTable& keys, const verbs::QueuePairConfig& config)
    : keys_(keys),
      send_completions_(static_cast<CompletionQueue&>(*config.send_completions)),
      receive_completions_(static_cast<CompletionQueue&>(*config.receive_completions)),
      sends_(config.send_depth),
      receives_(config.receive_depth),
      number_(number),
      q_key_(config.q_key) {}

size_t QueuePair::QueueSends(std::span<const verbs::SendRequest> requests) {
  const size_t count = Enqueue(requests, sends_.room() - unsignalled_, sends_);
  if (in_error_) Flush();
  return count;
}

size_t QueuePair::PostReceives(std::span<const verbs::ReceiveRequest> requests) {
  const size_t count = Enqueue(requests, receives_.room(), receives_);
  if (in_error_) Flush();
  return count;
}

Status QueuePair::SetQKey(uint32_t q_key) {
  if (in_error_) {
    return Error{Code::kDeviceFailure,
                 "queue pair " + std::to_string(number_) + " is in error; reset it instead"};
  }
  q_key_ = q_key;
  return {};
}

Status QueuePair::Reset(uint32_t q_key) {
  sends_.Clear();
  receives_.Clear();
  unsignalled_ = 0;
  in_error_ = false;
  q_key_ = q_key;
  return {};
}

void QueuePair::Fail(CompletionQueue& completions, uint64_t id, CompletionStatus status) {
  completions.Append() = {.id = id, .status = status};
  Break();
}

void QueuePair::Flush() {
  unsignalled_ = 0;
  while (!sends_.empty()) {
    send_completions_.Append() = {.id = sends_.Pop().id, .status = CompletionStatus::kFlushed};
  }
  while (!receives_.empty()) {
    receive_completions_.Append() = {.id = receives_.Pop().id,
                                     .status = CompletionStatus::kFlushed};
  }
}

}  // namespace mprud::soft
