#include "backends/ibverbs/poster.h"

#include <span>
#include <utility>

namespace mprud::ibverbs {

void Poster::Hire(os::Crew& crew) {
  batches_.resize(os::Crew::kMostErrands);
  for (Batch& batch : batches_) batch.poster = this;
  crew_ = &crew;
}

std::optional<Chain::Place> Poster::Offer(const Account& account, Kind kind, size_t requests) {
  if (crew_ == nullptr) return std::nullopt;
  if (gathered_ + requests > Chain::kLength) Close();
  if (kind == Kind::kReceives && !account.is_gathered && !HasPending(account) &&
      crew_->IsBehindOnErrands()) {
    return std::nullopt;
  }
  if (gathered_ == 0) {
    if (!MustFollow(account) && !crew_->WouldPost(requests)) return std::nullopt;
    const uint64_t next = crew_->next_errand();
    if (next > batches_.size()) crew_->AwaitErrand(next - batches_.size());
    open().call_count = 0;
  }
  return open().chain.From(gathered_);
}

void Poster::Add(Account& account, ibv_qp* queue_pair, Kind kind, size_t requests) {
  Batch& batch = open();
  batch.calls[batch.call_count++] = {&account, queue_pair, static_cast<uint8_t>(gathered_), kind};
  gathered_ += requests;
  account.is_gathered = true;
  must_follow_ |= MustFollow(account);
  const size_t sends = kind == Kind::kSends ? requests : 0;
  is_worth_ = os::Crew::IsWorthErrand(gathered_, sends);
  if (is_worth_ || sends > 0) Close();
}

void Poster::Close() {
  if (gathered_ == 0) return;
  gathered_ = 0;
  Batch& batch = open();
  const auto calls = std::span(batch.calls).first(batch.call_count);
  for (const Call& call : calls) call.account->is_gathered = false;
  if (!std::exchange(must_follow_, false) && !is_worth_) return batch.Run();
  for (const Call& call : calls) {
    call.account->latest = crew_->next_errand();
    if (call.kind == Kind::kReceives) latest_receives_ = crew_->next_errand();
  }
  crew_->Hand(batch);
}

void Poster::Await(const Account& account) {
  Close();
  if (crew_ != nullptr) crew_->AwaitErrand(account.latest);
}

void Poster::AwaitAll() {
  Close();
  if (crew_ != nullptr) crew_->AwaitErrand(crew_->next_errand() - 1);
}

bool Poster::Supervise() {
  if (crew_ == nullptr) return false;
  Close();
  crew_->Supervise();
  return any_refused_.load(std::memory_order_relaxed) && any_refused_.exchange(false);
}

void Poster::Batch::Run() {
  for (const Call& call : std::span(calls).first(call_count)) {
    // A later receive would take the place of the one that was refused.
    if (call.account->was_refused.load(std::memory_order_relaxed)) continue;
    const Chain::Place place = chain.From(call.first);
    ibv_send_wr* send = nullptr;
    ibv_recv_wr* receive = nullptr;
    const int error = call.kind == Kind::kSends
                          ? ibv_post_send(call.queue_pair, place.sends, &send)
                          : ibv_post_recv(call.queue_pair, place.receives, &receive);
    if (error == 0) continue;
    call.account->was_refused = true;
    poster->any_refused_ = true;
  }
}

}  // namespace mprud::ibverbs
