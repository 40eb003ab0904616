// Has a crew make the driver's call for long chains of sends, while the endpoint goes on.
//
// The queue pair has logged those sends as posted. If the driver then refuses one, the queue pair
// fails at the next poll, and its requests are flushed as after any other error.

#ifndef MPRUD_BACKENDS_IBVERBS_POSTER_H_
#define MPRUD_BACKENDS_IBVERBS_POSTER_H_

#include <infiniband/verbs.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/os/crew.h"
#include "core/verbs/device.h"

namespace mprud::ibverbs {

struct Chain {
  static constexpr size_t kLength = 64;

  using Entries = std::array<ibv_sge, verbs::kMaxEntries>;

  std::array<ibv_send_wr, kLength> sends;
  std::array<Entries, kLength> entries;
};

class Poster {
 public:
  // What a queue pair has handed over.
  struct Account {
    uint64_t latest = 0;
    std::atomic<bool> was_refused = false;
  };

  void Hire(os::Crew& crew) {
    posts_.resize(os::Crew::kMostErrands);
    crew_ = &crew;
  }

  // Where to build a chain for Hand(). Null if the caller is to post it, which it may do at once.
  Chain* Offer(const Account& account, size_t sends) {
    if (crew_ == nullptr || (crew_->HasRun(account.latest) && !crew_->WouldPost(sends))) {
      return nullptr;
    }
    const uint64_t next = crew_->next_errand();
    if (next > posts_.size()) crew_->AwaitErrand(next - posts_.size());
    return &posts_[next % posts_.size()].chain;
  }

  void Hand(Account& account, ibv_qp* queue_pair) {
    account.latest = crew_->next_errand();
    Post& post = posts_[account.latest % posts_.size()];
    post.poster = this;
    post.account = &account;
    post.queue_pair = queue_pair;
    crew_->Hand(post);
  }

  void Await(const Account& account) {
    if (crew_ != nullptr) crew_->AwaitErrand(account.latest);
  }

  // Once a turn. Returns whether any account has come to be refused.
  bool Supervise() {
    if (crew_ == nullptr) return false;
    crew_->Supervise();
    return any_refused_.load(std::memory_order_relaxed) && any_refused_.exchange(false);
  }

 private:
  struct Post final : os::Crew::Errand {
    void Run() override {
      ibv_send_wr* refused = nullptr;
      if (ibv_post_send(queue_pair, chain.sends.data(), &refused) == 0) return;
      account->was_refused = true;
      poster->any_refused_ = true;
    }

    Poster* poster = nullptr;
    Account* account = nullptr;
    ibv_qp* queue_pair = nullptr;
    Chain chain{};
  };

  os::Crew* crew_ = nullptr;
  std::vector<Post> posts_;
  std::atomic<bool> any_refused_ = false;
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_POSTER_H_
