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
  wire_.counters.queue_pairs_max = std::max(wire_.counters.queue_pairs_max, ++wire_.live[host_]);
  wire_.sending.reserve(wire_.queue_pairs.capacity());
}

QueuePair::~QueuePair() {
  wire_.queue_pairs[number()] = nullptr;
  --wire_.live[host_];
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
    QueuePair* target = TargetOf(sends()[0]);
    if (target == nullptr || Carry(*target) == 0) Miscarry(target);
  }
}

// Null if nothing there would take it. A queue pair in error holds no receives.
inline QueuePair* QueuePair::TargetOf(const verbs::SendRequest& send) const {
  if (send.remote_queue_pair >= wire_.queue_pairs.size()) return nullptr;
  QueuePair* target = wire_.queue_pairs[send.remote_queue_pair];
  const bool takes_it = target != nullptr &&
                        target->host_ == static_cast<const AddressHandle*>(send.handle)->host &&
                        target->q_key() == send.remote_q_key && !target->receives().empty();
  return takes_it ? target : nullptr;
}

// Carries out the oldest sends for as long as they go the same way and nothing is wrong with them
// or their receives, up to one that is signalled. Returns how many.
inline size_t QueuePair::Carry(QueuePair& target) {
  const std::span<const verbs::SendRequest> requests = sends().oldest();
  const std::span<const verbs::ReceiveRequest> receives = target.receives().oldest();
  const std::span<verbs::Completion> completions = target.receive_completions().places();
  const size_t most = std::min({requests.size(), receives.size(), completions.size()});
  const verbs::SendRequest first = requests.front();
  const soft::KeyTable& own_keys = keys();
  const soft::KeyTable& target_keys = target.keys();
  const bool skips = first.entry_count == 1 && Skips(first.entries[0]);
  size_t count = 0;
  while (count < most) {
    const verbs::SendRequest& send = requests[count];
    const verbs::ReceiveRequest& receive = receives[count];
    if (send.handle != first.handle || send.remote_queue_pair != first.remote_queue_pair ||
        send.remote_q_key != first.remote_q_key) {
      break;
    }
    const int64_t bytes = own_keys.CheckedLength(send);
    if (bytes == soft::KeyTable::kForbidden || bytes > kMtu) break;
    const int64_t length = verbs::kGrhBytes + bytes;
    if (length > target_keys.CheckedLength(receive)) break;
    if (!skips || send.entry_count != 1 || send.entries[0].key != first.entries[0].key) {
      Write(send, receive);
    }
    completions[count++] = {.id = receive.id,
                            .length = static_cast<uint32_t>(length),
                            .immediate = send.immediate,
                            .source_queue_pair = number(),
                            .has_immediate = true,
                            .status = CompletionStatus::kOk};
    if (send.signalled) break;
  }
  if (count == 0) return 0;
  wire_.counters.datagrams += count;
  target.FinishReceives(count);
  FinishSends(count);
  return count;
}

// The oldest send fails, is dropped, or makes its receive fail.
void QueuePair::Miscarry(QueuePair* target) {
  const int64_t bytes = keys().CheckedLength(sends()[0]);
  if (bytes == soft::KeyTable::kForbidden) return FinishSend(CompletionStatus::kProtection);
  if (bytes > kMtu) return FinishSend(CompletionStatus::kTooLong);
  ++wire_.counters.datagrams;
  if (target == nullptr) {
    ++wire_.counters.dropped;
  } else {
    target->TakeReceive(static_cast<uint32_t>(verbs::kGrhBytes + bytes));
  }
  // A datagram to itself may have broken the queue pair, and flushed this send.
  if (!sends().empty()) FinishSend(CompletionStatus::kOk);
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
