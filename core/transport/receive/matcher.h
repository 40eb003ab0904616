// Finds the receive for each message of a stream: the connection's own oldest, or else one of its
// pool. With none there, it waits in the pool's line and is handed one in its turn.
//
// The parts of a gathering send travel as separate messages. They fill one receive, each from where
// the last ended.

#ifndef MPRUD_CORE_TRANSPORT_RECEIVE_MATCHER_H_
#define MPRUD_CORE_TRANSPORT_RECEIVE_MATCHER_H_

#include <cstdint>

#include "core/transport/operation.h"
#include "core/transport/receive/forecast.h"
#include "core/transport/receive/receive_pools.h"
#include "core/wire/message.h"

namespace mprud {

class Matcher {
 public:
  // `pool` is null if the connection shares no receives.
  Matcher(Operations& operations, ConnectionId id, ReceiveQueue& own, ReceivePool* pool)
      : operations_(operations), own_(own), pool_(pool), waiter_(id) {}

  Matcher(const Matcher&) = delete;
  Matcher& operator=(const Matcher&) = delete;

  uint32_t posted() const { return own_.size(); }
  bool has_receives() const { return !own_.empty() || gathering_ != nullptr; }
  const ReceiveQueue& receives() const { return own_; }
  Forecast::History& history() { return history_; }
  bool shares() const { return pool_ != nullptr; }
  bool is_gathering() const { return gathering_ != nullptr; }

  // The next message needs a receive, and there is none.
  bool is_starved() const { return found_none_ && own_.empty(); }

  // Whether a tiny send is a whole message that the connection's next receive can hold.
  bool Fits(const wire::Message& message) const {
    return gathering_ == nullptr && (message.record.flags & wire::Record::kMore) == 0 &&
           !own_.empty() && message.record.length <= own_.front().bytes;
  }

  // Null if there is none.
  Operation* Take() {
    if (own_.empty()) return TakeShared();
    found_none_ = false;
    handed_ = nullptr;
    return own_.Pop();
  }

  // Where a send of `size` bytes goes. Null if it must wait.
  [[gnu::always_inline]] Operation* Match(const wire::Message& message, uint64_t size) {
    if (gathering_ != nullptr || (message.record.flags & wire::Record::kMore) != 0) [[unlikely]] {
      return MatchPart(message, size);
    }
    Operation* receive = Take();
    if (receive == nullptr) return nullptr;
    Describe(*receive, message, size);
    receive->continues = false;
    return receive;
  }

  // For a stream that begins again: BeginUndoing(), and then the others, newest first, for all that
  // Take() and Match() gave and that has not ended.
  void BeginUndoing();
  void UndoTake(Operation* receive);
  void UndoMatch(Operation* operation);

  void Finish(Operation* receive, Code code) {
    receive->event.code = code;
    if (receive->role == Operation::Role::kAwaited) TellPartner(*receive);
    operations_.Finish(receive);
  }

  // Its turn for a shared receive has come. Returns whether it takes this one.
  bool OnTurn(Operation* receive);

  // The next message may no longer need a receive, or have one. Returns the shared one that it was
  // handed and has not used, if any.
  Operation* Reconsider();

  // Ends the receives that no whole message has taken.
  void Cancel(Code code);

 private:
  static void Describe(Operation& receive, const wire::Message& message, uint64_t size) {
    receive.event.size = size;
    receive.event.has_immediate = message.has_immediate();
    receive.event.value = message.immediate;
    receive.event.code = size > receive.bytes ? Code::kTruncated : Code::kOk;
    receive.record = message.record;
  }

  static void TellPartner(const Operation& awaited);
  Operation* TakeShared();
  Operation* MatchPart(const wire::Message& message, uint64_t size);

  Operations& operations_;
  ReceiveQueue& own_;
  ReceivePool* pool_;
  Operation* handed_ = nullptr;  // A shared receive at the front of own_.
  Operation* gathering_ = nullptr;
  uint64_t gathered_ = 0;
  Waiter waiter_;
  Forecast::History history_;
  bool has_parts_ = false;  // gathering_ has been given one.
  bool found_none_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_RECEIVE_MATCHER_H_
