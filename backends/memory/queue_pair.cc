#include "backends/memory/queue_pair.h"

#include <algorithm>
#include <cstring>
#include <string>

namespace mprud::memory {
namespace {

using verbs::CompletionStatus;

constexpr int64_t kForbidden = -1;

// The bytes that a request's entries add up to, or kForbidden.
template <typename Request>
[[gnu::always_inline]] inline int64_t CheckedLength(const Request& request, const KeyTable& keys) {
  const auto& [first, second] = request.entries;
  if (request.entry_count == 0) return 0;
  if (!keys.Allows(first)) return kForbidden;
  if (request.entry_count == 1) return first.length;
  return keys.Allows(second) ? int64_t{first.length} + second.length : kForbidden;
}

template <typename Request>
size_t Enqueue(std::span<const Request> requests, size_t room, DescriptorRing<Request>& ring) {
  const size_t most = std::min(requests.size(), room);
  size_t count = 0;
  for (; count < most && requests[count].entry_count <= verbs::kMaxEntries; ++count) {
    ring.Append() = requests[count];
  }
  return count;
}

// Writes `bytes` at `offset` into a receive that is known to be long enough.
void Scatter(std::span<const std::byte> bytes, size_t offset,
             const verbs::ReceiveRequest& receive) {
  for (const verbs::ReceiveEntry* entry = receive.entries.data(); !bytes.empty(); ++entry) {
    if (offset >= entry->length) {
      offset -= entry->length;
      continue;
    }
    const size_t length = std::min(bytes.size(), entry->length - offset);
    std::memcpy(entry->address + offset, bytes.data(), length);
    bytes = bytes.subspan(length);
    offset = 0;
  }
}

}  // namespace

size_t CompletionQueue::Poll(std::span<verbs::Completion> out) {
  const size_t count = std::min(out.size(), ring_.size());
  for (verbs::Completion& completion : out.first(count)) completion = ring_.Pop();
  return count;
}

QueuePair::QueuePair(Wire& wire, const KeyTable& keys, uint32_t host,
                     const verbs::QueuePairConfig& config)
    : wire_(wire),
      keys_(keys),
      send_completions_(static_cast<CompletionQueue&>(*config.send_completions)),
      receive_completions_(static_cast<CompletionQueue&>(*config.receive_completions)),
      sends_(config.send_depth),
      receives_(config.receive_depth),
      host_(host),
      number_(static_cast<uint32_t>(wire.queue_pairs.size())),
      q_key_(config.q_key),
      skips_bulk_(wire.bulk == Bulk::kSkip) {
  wire_.queue_pairs.push_back(this);
  wire_.sending.reserve(wire_.queue_pairs.capacity());
}

QueuePair::~QueuePair() {
  wire_.queue_pairs[number_] = nullptr;
  std::erase(wire_.sending, this);
}

size_t QueuePair::PostSends(std::span<const verbs::SendRequest> requests) {
  const size_t count = Enqueue(requests, sends_.room() - unsignalled_, sends_);
  if (in_error_) {
    Flush();
  } else if (!listed_) {
    listed_ = true;
    wire_.sending.push_back(this);
  }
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

void QueuePair::Transmit() {
  listed_ = false;
  while (!sends_.empty()) {
    const verbs::SendRequest& send = sends_.Pop();
    if (const CompletionStatus status = Send(send); status != CompletionStatus::kOk) [[unlikely]] {
      Fail(send_completions_, send.id, status);
    } else if (send.signalled) {
      unsignalled_ = 0;
      send_completions_.Append() = {.id = send.id, .status = CompletionStatus::kOk};
    } else {
      ++unsignalled_;
    }
  }
}

inline CompletionStatus QueuePair::Send(const verbs::SendRequest& send) {
  const int64_t bytes = CheckedLength(send, keys_);
  if (bytes == kForbidden) return CompletionStatus::kProtection;
  if (bytes > kMtu) return CompletionStatus::kTooLong;

  ++wire_.counters.datagrams;
  QueuePair* target = send.remote_queue_pair < wire_.queue_pairs.size()
                          ? wire_.queue_pairs[send.remote_queue_pair]
                          : nullptr;
  // A queue pair in error holds no receives.
  if (target == nullptr || target->host_ != static_cast<const AddressHandle*>(send.handle)->host ||
      target->q_key_ != send.remote_q_key || target->receives_.empty()) [[unlikely]] {
    ++wire_.counters.dropped;
  } else {
    target->Receive(send, static_cast<uint32_t>(bytes), *this);
  }
  return CompletionStatus::kOk;
}

inline void QueuePair::Receive(const verbs::SendRequest& send, uint32_t payload_bytes,
                               const QueuePair& source) {
  const verbs::ReceiveRequest& receive = receives_.Pop();
  const int64_t room = CheckedLength(receive, keys_);
  const uint32_t length = verbs::kGrhBytes + payload_bytes;
  if (length > room) [[unlikely]] {
    return Fail(receive_completions_, receive.id,
                room == kForbidden ? CompletionStatus::kProtection : CompletionStatus::kTooLong);
  }
  if (send.entry_count != 1 || !source.Skips(send.entries[0])) source.Write(send, receive);
  receive_completions_.Append() = {.id = receive.id,
                                   .length = length,
                                   .immediate = send.immediate,
                                   .source_queue_pair = source.number_,
                                   .has_immediate = true,
                                   .status = CompletionStatus::kOk};
}

void QueuePair::Write(const verbs::SendRequest& send, const verbs::ReceiveRequest& receive) const {
  Scatter(static_cast<const AddressHandle*>(send.handle)->grh, 0, receive);
  size_t offset = verbs::kGrhBytes;
  for (const verbs::SendEntry& entry : std::span(send.entries).first(send.entry_count)) {
    if (!Skips(entry)) Scatter({entry.address, entry.length}, offset, receive);
    offset += entry.length;
  }
}

void QueuePair::Fail(CompletionQueue& completions, uint64_t id, CompletionStatus status) {
  completions.Append() = {.id = id, .status = status};
  in_error_ = true;
  Flush();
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

}  // namespace mprud::memory
