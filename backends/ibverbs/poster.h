// Has a crew make the driver's calls that post, while the endpoint goes on.
//
// Receives are mostly posted too few at a time to be worth handing over. So while the crew is awake
// they gather in a batch, until that is long enough or sends join it. One that is still short then,
// or at the next turn, the endpoint posts itself. No send passes a receive that was posted before
// it, since it may tell a peer of that receive. So when the crew falls behind, the endpoint also
// posts its receives itself.
//
// A queue pair has logged such requests as posted. If the driver then refuses one, the queue pair
// fails at the next poll, and its requests are flushed as after any other error.

#ifndef MPRUD_BACKENDS_IBVERBS_POSTER_H_
#define MPRUD_BACKENDS_IBVERBS_POSTER_H_

#include <infiniband/verbs.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/os/crew.h"
#include "core/verbs/device.h"

namespace mprud::ibverbs {

struct Chain {
  static constexpr size_t kLength = os::Crew::kMostInErrand;

  using Entries = std::array<ibv_sge, verbs::kMaxEntries>;

  // Where the requests of one call are built.
  struct Place {
    ibv_send_wr* sends;
    ibv_recv_wr* receives;
    Entries* entries;
  };
  Place From(size_t first) { return {&sends[first], &receives[first], &entries[first]}; }

  std::array<ibv_send_wr, kLength> sends;
  std::array<ibv_recv_wr, kLength> receives;
  std::array<Entries, kLength> entries;
};

class Poster {
 public:
  enum class Kind : uint8_t { kSends, kReceives };

  // What a queue pair has handed over.
  struct Account {
    uint64_t latest = 0;
    bool is_gathered = false;  // The open batch has requests of its.
    std::atomic<bool> was_refused = false;
  };

  void Hire(os::Crew& crew);

  // Where to build so many requests for Add(). None if the caller is to post them, at once.
  std::optional<Chain::Place> Offer(const Account& account, Kind kind, size_t requests);
  void Add(Account& account, ibv_qp* queue_pair, Kind kind, size_t requests);

  // Afterwards the driver has been given all of that account's requests.
  void Await(const Account& account);
  void AwaitAll();

  // Once a turn. Returns whether any account has come to be refused.
  bool Supervise();

 private:
  struct Call {
    Account* account;
    ibv_qp* queue_pair;
    uint8_t first;
    Kind kind;
  };

  struct Batch final : os::Crew::Errand {
    void Run() override;

    Poster* poster = nullptr;
    size_t call_count = 0;
    std::array<Call, Chain::kLength> calls{};
    Chain chain{};
  };

  void Close();
  Batch& open() { return batches_[crew_->next_errand() % batches_.size()]; }
  bool MustFollow(const Account& account) const {
    return HasPending(account) || !crew_->HasRun(latest_receives_);
  }
  // After a refusal, no later request may reach the driver.
  bool HasPending(const Account& account) const {
    return !crew_->HasRun(account.latest) || account.was_refused.load(std::memory_order_relaxed);
  }

  os::Crew* crew_ = nullptr;
  std::vector<Batch> batches_;
  size_t gathered_ = 0;    // Requests in the open batch.
  bool is_worth_ = false;  // Handing over.
  bool must_follow_ = false;
  uint64_t latest_receives_ = 0;  // The errand that has them.
  std::atomic<bool> any_refused_ = false;
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_POSTER_H_
