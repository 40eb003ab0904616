// A connection's account of its time, by what kept it from sending faster.
//
// Whatever can end a wait also gives the connection a turn. So each turn adds the time since the
// last to what the sender was waiting for then, and nothing is done for a packet. A wait does not
// show its cause: the window is full behind a slow processor as behind a slow link. So the waits
// are settled every few round trips, by what else was seen meanwhile.
//
// A pause between messages counts only once the next has come.

#ifndef MPRUD_CORE_TRANSPORT_CONNECTION_ACCOUNT_H_
#define MPRUD_CORE_TRANSPORT_CONNECTION_ACCOUNT_H_

#include <array>
#include <cstdint>

#include "core/base/counters.h"
#include "core/base/units.h"
#include "core/transport/connection/connection_side.h"
#include "core/transport/connection/streams.h"
#include "core/transport/send/holdup.h"

namespace mprud {

// Whether the others cannot make up for them. Those of a NIC that only stands by are not slow.
bool HasSlowPaths(const PathSet& paths, IndexSet standby);

class Account {
 public:
  struct Books {
    const ConnectionSide& side;
    Streams& streams;
    const Routes& routes;
    ConnectionCounters& counters;
  };

  // When the latest message was delivered, or kNever if none was sent. All else is in the counters.
  Time paused_at() const { return since_; }
  void Reopen(Time paused_at, const ConnectionCounters& counters) {
    since_ = paused_at;
    repairs_ = counters.retransmissions;
  }

  bool is_paused() const { return holdup_ == Holdup::kPosts; }

  // At the end of a turn, unless it is paused and stays so. Returns whether it settled.
  bool OnTurn(Holdup next, const Books& books, Time now);

 private:
  Duration& waited(Holdup holdup) { return waited_[static_cast<size_t>(holdup)]; }
  void Settle(const Books& books, Time now);
  void SettleSilence(const Books& books);

  Holdup holdup_ = Holdup::kPosts;
  bool was_answering_ = false;
  Time since_ = kNever;
  Time settles_at_;
  std::array<Duration, static_cast<size_t>(Holdup::kCount)> waited_{};

  // As of the last settlement.
  uint64_t carried_bytes_ = 0;
  uint64_t arrived_ = 0;
  uint64_t repairs_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CONNECTION_ACCOUNT_H_
