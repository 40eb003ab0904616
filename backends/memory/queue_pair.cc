#include "backends/memory/queue_pair.h"

#include <vector>

namespace mprud::memory {

using verbs::CompletionStatus;

QueuePair::QueuePair(Wire& wire, const soft::KeyTable& keys, uint32_t host,
                     const verbs::QueuePairConfig& config)
    : soft::QueuePair(static_cast<uint32_t>(wire.queue_pairs.size()), keys, config),
      wire_(wire),
      host_(host),
      skips_bulk_(wire.bulk == Bulk::kSkip) {
  wire_.queue_pairs.push_back(this);
  wire_.sending.reserve(wire_.queue_pairs.capacity());
}

QueuePair::~QueuePair() {
  wire_.queue_pairs[number()] = nullptr;
  std::erase(wire_.sending, this);
}

size_t QueuePair::PostSends(std::span<const verbs::SendRequest> requests) {
  if (!listed_) {
    listed_ = true;
    wire_.sending.push_back(this);
  }
  return QueueSends(requests);
}

void QueuePair::Transmit() {
  listed_ = false;
  while (!sends().empty()) {
    const CompletionStatus status = Send(sends()[0]);
    // A datagram to itself may have broken the queue pair, and flushed this send.
    if (!sends().empty()) FinishSend(status);
  }
}

inline CompletionStatus QueuePair::Send(const verbs::SendRequest& send) {
  const int64_t bytes = keys().CheckedLength(send);
  if (bytes == soft::KeyTable::kForbidden) return CompletionStatus::kProtection;
  if (bytes > kMtu) return CompletionStatus::kTooLong;

  ++wire_.counters.datagrams;
  QueuePair* target = send.remote_queue_pair < wire_.queue_pairs.size()
                          ? wire_.queue_pairs[send.remote_queue_pair]
                          : nullptr;
  // A queue pair in error holds no receives.
  if (target == nullptr || target->host_ != static_cast<const AddressHandle*>(send.handle)->host ||
      target->q_key() != send.remote_q_key || target->receives().empty()) [[unlikely]] {
    ++wire_.counters.dropped;
  } else {
    target->Receive(send, static_cast<uint32_t>(bytes), *this);
  }
  return CompletionStatus::kOk;
}

inline void QueuePair::Receive(const verbs::SendRequest& send, uint32_t payload_bytes,
                               const QueuePair& source) {
  const uint32_t length = verbs::kGrhBytes + payload_bytes;
  const verbs::ReceiveRequest* receive = TakeReceive(length);
  if (receive == nullptr) return;
  if (send.entry_count != 1 || !source.Skips(send.entries[0])) source.Write(send, *receive);
  receive_completions().Append() = {.id = receive->id,
                                    .length = length,
                                    .immediate = send.immediate,
                                    .source_queue_pair = source.number(),
                                    .has_immediate = true,
                                    .status = CompletionStatus::kOk};
}

void QueuePair::Write(const verbs::SendRequest& send, const verbs::ReceiveRequest& receive) const {
  soft::Scatter(static_cast<const AddressHandle*>(send.handle)->grh, 0, receive);
  size_t offset = verbs::kGrhBytes;
  for (const verbs::SendEntry& entry : std::span(send.entries).first(send.entry_count)) {
    if (!Skips(entry)) soft::Scatter({entry.address, entry.length}, offset, receive);
    offset += entry.length;
  }
}

}  // namespace mprud::memory
