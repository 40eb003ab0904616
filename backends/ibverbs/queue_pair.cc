// Posting and completing. The changes of state are in queue_pair_states.cc.

#include "backends/ibverbs/queue_pair.h"

#include <endian.h>

#include <algorithm>
#include <optional>

namespace mprud::ibverbs {
namespace {

using verbs::CompletionStatus;

constexpr size_t kChain = Chain::kLength;

using Entries = Chain::Entries;

CompletionStatus StatusOf(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_SUCCESS:
      return CompletionStatus::kOk;
    case IBV_WC_WR_FLUSH_ERR:
      return CompletionStatus::kFlushed;
    case IBV_WC_LOC_LEN_ERR:
      return CompletionStatus::kTooLong;
    case IBV_WC_LOC_PROT_ERR:
      return CompletionStatus::kProtection;
    default:
      return CompletionStatus::kFailed;
  }
}

// Returns the bytes that the entries cover.
template <typename Request>
uint64_t Translate(const Request& request, const Regions& regions, const Nic& nic, Entries& out) {
  uint64_t bytes = 0;
  for (uint32_t i = 0; i < request.entry_count; ++i) {
    const auto& entry = request.entries[i];
    out[i] = {reinterpret_cast<uintptr_t>(entry.address), entry.length,
              regions.KeyOn(nic.index, entry.key)};
    bytes += entry.length;
  }
  return bytes;
}

// Posts up to `room` requests, a chain at a time, until one is refused.
template <typename Request, typename PostChain>
size_t PostInChains(std::span<const Request> requests, size_t room, const PostChain& post_chain) {
  const size_t count = std::min(requests.size(), room);
  size_t posted = 0;
  while (posted < count) {
    const auto chain = requests.subspan(posted, std::min(count - posted, kChain));
    const size_t accepted = post_chain(chain);
    posted += accepted;
    if (accepted < chain.size()) break;
  }
  return posted;
}

}  // namespace

size_t QueuePair::PostSends(std::span<const verbs::SendRequest> requests) {
  const size_t posted =
      PostInChains(requests, std::min<size_t>(sends_.room() - unsignalled_, send_part_.room),
                   [this](auto chain) { return PostSendChain(chain); });
  context_.handles.CountSends(posted);
  if (state_ == State::kStopped) [[unlikely]] {
    FlushAll();
  }
  FinishLostSends();
  return posted;
}

size_t QueuePair::PostSendChain(std::span<const verbs::SendRequest> requests) {
  Chain own;  // NOLINT(*-member-init): filled before use.
  // Not within the chain: it may destroy a handle that no send is yet counted on.
  context_.handles.Collect();
  const std::optional<Chain::Place> to_hand =
      context_.queues.poster.Offer(handed_, Poster::Kind::kSends, requests.size());
  const auto [chain, receives, entries] = to_hand.value_or(own.From(0));
  size_t length = 0;
  uint32_t number = sends_.tail();
  for (const verbs::SendRequest& request : requests) {
    if (request.entry_count > verbs::kMaxEntries || request.handle == nullptr) break;
    const uint64_t bytes = Translate(request, context_.regions, nic_, entries[length]);
    NicHandle* handle = bytes <= context_.port.link_mtu ? HandleOf(request) : nullptr;
    sends_[number++] = {request.id, handle, request.signalled};
    if (handle == nullptr) continue;
    ibv_send_wr& send = chain[length];
    send.wr_id = id_ | kSendBit | (number - 1);
    send.next = &send + 1;
    send.sg_list = entries[length++].data();
    send.num_sge = request.entry_count;
    send.opcode = IBV_WR_SEND_WITH_IMM;
    // The processor would read those bytes.
    const bool is_inline =
        bytes > 0 && bytes <= inline_bytes_ && !context_.regions.MayNameGpu(request);
    send.send_flags =
        (request.signalled ? IBV_SEND_SIGNALED : 0) | (is_inline ? IBV_SEND_INLINE : 0);
    send.imm_data = htobe32(request.immediate);
    send.wr.ud = {handle->handle.get(), request.remote_queue_pair, request.remote_q_key};
  }
  if (length > 0) {
    // A lost send that follows can complete only once these are known to have finished.
    chain[length - 1].send_flags |= IBV_SEND_SIGNALED;
    chain[length - 1].next = nullptr;
    ibv_send_wr* refused = nullptr;
    if (to_hand) {
      context_.queues.poster.Add(handed_, queue_pair_.get(), Poster::Kind::kSends, length);
    } else if (ibv_post_send(queue_pair_.get(), chain, &refused) != 0) [[unlikely]] {
      number = static_cast<uint32_t>((refused != nullptr ? refused : chain)->wr_id);
      // With no culprit named, the NIC may have taken any part of the chain.
      if (refused == nullptr) MarkFailed();
    }
  }
  const uint32_t accepted = number - sends_.tail();
  while (sends_.tail() != number) {
    const Send& send = sends_[sends_.tail()];
    if (send.handle != nullptr) ++send.handle->sends;
    sends_.Push(send);
  }
  send_part_.room -= accepted;
  return accepted;
}

NicHandle* QueuePair::HandleOf(const verbs::SendRequest& request) {
  NicHandle* handle = static_cast<const HandleCache::Handle*>(request.handle)->current();
  // One NIC must never be given another's handle.
  return in_hardware() && handle != nullptr && handle->nic == nic_.index ? handle : nullptr;
}

size_t QueuePair::PostReceives(std::span<const verbs::ReceiveRequest> requests) {
  const size_t posted =
      PostInChains(requests, std::min<size_t>(receives_.room(), receive_part_.room),
                   [this](auto chain) { return PostReceiveChain(chain); });
  if (state_ == State::kStopped) [[unlikely]] {
    FlushAll();
  }
  return posted;
}

size_t QueuePair::PostReceiveChain(std::span<const verbs::ReceiveRequest> requests) {
  Chain own;  // NOLINT(*-member-init): filled before use.
  const std::optional<Chain::Place> to_hand =
      context_.queues.poster.Offer(handed_, Poster::Kind::kReceives, requests.size());
  const auto [sends, chain, entries] = to_hand.value_or(own.From(0));
  uint32_t length = 0;
  for (const verbs::ReceiveRequest& request : requests) {
    if (request.entry_count > verbs::kMaxEntries) break;
    Translate(request, context_.regions, nic_, entries[length]);
    chain[length] = {id_ | (receives_.tail() + length), &chain[length] + 1, entries[length].data(),
                     static_cast<int>(request.entry_count)};
    ++length;
  }
  if (length > 0 && in_hardware()) {
    chain[length - 1].next = nullptr;
    ibv_recv_wr* refused = nullptr;
    if (to_hand) {
      context_.queues.poster.Add(handed_, queue_pair_.get(), Poster::Kind::kReceives, length);
    } else if (ibv_post_recv(queue_pair_.get(), chain, &refused) != 0) [[unlikely]] {
      length = refused != nullptr ? static_cast<uint32_t>(refused - chain) : 0;
      if (refused == nullptr) MarkFailed();
    }
  }
  for (const verbs::ReceiveRequest& request : requests.first(length)) receives_.Push(request.id);
  receive_part_.room -= length;
  return length;
}

void QueuePair::OnCompletion(const ibv_wc& completion) {
  const auto number = static_cast<uint32_t>(completion.wr_id);
  const CompletionStatus status = StatusOf(completion.status);
  // Some drivers flush what a reset should discard.
  if (status != CompletionStatus::kOk && halting_) [[unlikely]] {
    return;
  }
  if ((completion.wr_id & kSendBit) != 0) return OnSendCompletion(number, status);
  if (!receives_.Holds(number)) return;
  // Nothing but a fault passes a receive over. The flush accounts for both.
  if (number != receives_.head()) return MarkFailed();
  ++receive_part_.room;
  if (status != CompletionStatus::kOk) [[unlikely]] {
    MarkFailed();
    return receive_completions_.Push({.id = receives_.Pop(), .status = status});
  }
  const bool has_immediate = (completion.wc_flags & IBV_WC_WITH_IMM) != 0;
  receive_completions_.Push(
      {.id = receives_.Pop(),
       .length = completion.byte_len,
       .immediate = has_immediate ? be32toh(completion.imm_data) : 0,
       .source_queue_pair = completion.src_qp,
       .source_lid = context_.port.is_infiniband ? completion.slid : uint16_t{0},
       .has_immediate = has_immediate,
       .status = status});
}

void QueuePair::OnSendCompletion(uint32_t number, CompletionStatus status) {
  if (!sends_.Holds(number)) return;
  const bool was_ready = state_ == State::kReady;
  while (sends_.head() != number) {
    FinishSend(was_ready ? CompletionStatus::kOk : CompletionStatus::kFlushed);
  }
  FinishSend(status);
  if (status != CompletionStatus::kOk) MarkFailed();
  if (status == CompletionStatus::kTooLong) context_.queues.any_too_long = true;
  FinishLostSends();
}

void QueuePair::FinishSend(CompletionStatus status) {
  const Send send = sends_.Pop();
  ++send_part_.room;
  if (send.handle != nullptr) --send.handle->sends;
  if (status == CompletionStatus::kOk && !send.signalled) {
    ++unsignalled_;
    return;
  }
  unsignalled_ = 0;
  send_completions_.Push({.id = send.id, .status = status});
}

void QueuePair::FinishLostSends() {
  while (!sends_.empty() && sends_[sends_.head()].handle == nullptr && state_ == State::kReady) {
    FinishSend(CompletionStatus::kOk);
  }
}

void QueuePair::FlushAll() {
  while (!sends_.empty()) FinishSend(CompletionStatus::kFlushed);
  receive_part_.room += receives_.size();
  while (!receives_.empty()) {
    receive_completions_.Push({.id = receives_.Pop(), .status = CompletionStatus::kFlushed});
  }
}

}  // namespace mprud::ibverbs
