// Whether the program polls so steadily that the adapter's thread can leave the work to it.
//
// Some programs poll, and then spin on memory until a peer's write arrives. Each time that the
// thread naps, they stall. So after a nap that was a mistake, the next comes later.

#ifndef MPRUD_FRONTENDS_VERBS_ATTENTION_H_
#define MPRUD_FRONTENDS_VERBS_ATTENTION_H_

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <utility>

#include "frontends/verbs/hub.h"

namespace mprud::preload {

class Attention {
 public:
  static constexpr std::chrono::milliseconds kNap{1};

  // A thread of the program is in a call that does the work.
  class Visit {
   public:
    explicit Visit(Attention& attention) : attention_(attention) { ++attention_.visitors_; }
    ~Visit() {
      attention_.Pay(start_, Clock::now());
      --attention_.visitors_;
    }

    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

   private:
    Attention& attention_;
    const Clock::time_point start_ = Clock::now();
  };

  // After each poll, with neither a Visit nor the adapter's lock. It offers the core now and then,
  // and every time while that lets someone run who soon gives it back, such as the peer. A long
  // absence does not count as polling: on a crowded core, a thread that sleeps is served sooner.
  void YieldIfIdle(bool has_found) {
    thread_local uint32_t empty_polls = 0;
    thread_local bool takes_turns = false;
    empty_polls = has_found ? 0 : empty_polls + 1;
    if (has_found || (!takes_turns && empty_polls % kEmptyPollsPerYield != 0)) return;
    const Clock::time_point start = Clock::now();
    sched_yield();
    const Clock::time_point now = Clock::now();
    takes_turns = now - start > kShortestTurn && now - start < kLongestTurn;
    if (takes_turns) Pay(start, now);
  }

  // The rest is for the adapter's thread. Nothing needs the lock.
  void Forget(Clock::time_point now) {
    paid_ = 0;
    judged_at_ = now;
    naps_ = 0;
  }

  bool IsSteady(Clock::time_point now) {
    if (now - judged_at_ < kNap) return naps_ > 0;
    const Clock::duration paid(paid_.exchange(0));
    const bool is_enough = 2 * paid >= now - std::exchange(judged_at_, now);
    if ((is_enough && now >= doubted_until_) || (naps_ > 0 && visitors_ > 0)) {
      naps_ = std::min(naps_ + 1, kNapsToTrust);
    } else if (naps_ > 0) {
      doubt_ = std::exchange(naps_, 0) == kNapsToTrust ? kNap : std::min(4 * doubt_, kLongestDoubt);
      doubted_until_ = now + doubt_;
    }
    return naps_ > 0;
  }

 private:
  static constexpr std::chrono::microseconds kPause{20};  // Between polls, it counts as polling.
  static constexpr uint32_t kEmptyPollsPerYield = 16;
  static constexpr std::chrono::microseconds kShortestTurn{3};
  static constexpr std::chrono::microseconds kLongestTurn{500};
  static constexpr int kNapsToTrust = 4;
  static constexpr std::chrono::milliseconds kLongestDoubt{256};

  void Pay(Clock::time_point start, Clock::time_point now) {
    paid_ += (now - std::max(left_at_.exchange(now), start - kPause)).count();
  }

  std::atomic<int> visitors_ = 0;
  std::atomic<Clock::time_point> left_at_{};
  std::atomic<Clock::rep> paid_ = 0;

  Clock::time_point judged_at_;
  Clock::time_point doubted_until_;
  std::chrono::milliseconds doubt_ = kNap;
  int naps_ = 0;  // In a row.
};

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_ATTENTION_H_
