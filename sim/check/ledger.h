// The fate of each message of one flow: posted, delivered, and completed or failed.
//
// Messages are delivered once and in order, and only one whose send failed may be left out. A
// failed message may still have been delivered, since the news can be lost; it then counts as both.
// A send that dies with its process has no completion and has not failed: it is posted again,
// unless it was delivered, and counts as posted once.
//
// A read or an atomic is delivered at the other end, as it completes, and a message that must be
// refused never is. So those stand aside, and later messages may come before them.

#ifndef MPRUD_SIM_CHECK_LEDGER_H_
#define MPRUD_SIM_CHECK_LEDGER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "core/base/units.h"
#include "sim/check/findings.h"
#include "sim/measure/latencies.h"

namespace mprud::sim {

struct MessageFigures {
  uint64_t posted = 0;
  uint64_t delivered = 0;
  uint64_t failed = 0;
  std::optional<Time> first_post;
  std::optional<Time> last_delivery;
  Latencies latencies;  // From the first post of a message to its delivery.
};

class Ledger {
 public:
  Ledger(uint32_t flow, uint64_t count, Findings& findings);

  void Post(uint64_t message, Time now);
  void PostAside(uint64_t message, Time now);
  void Deliver(uint64_t message, Time now);
  void Succeed(uint64_t message);
  void Fail(uint64_t message);

  // A new connection begins at `message`. Those before it that stood aside and died with their
  // process have failed.
  void ResumeAt(uint64_t message);

  // Nobody will send the rest of the flow: all of it counts as posted, and failed.
  void FailRest();

  // The lowest message, of those that do not stand aside, that could still be delivered.
  uint64_t next_delivery() const { return next_delivery_; }
  const MessageFigures& figures() const { return figures_; }

 private:
  struct Undelivered {
    Time posted;
    bool failed = false;
  };

  bool CountPost(uint64_t message, Time now);
  void CountDelivery(Time posted, Time now);
  void Object(Rule rule, uint64_t message, std::string_view what);

  uint32_t flow_;
  uint64_t count_;
  Findings& findings_;
  uint64_t next_delivery_ = 0;
  std::map<uint64_t, Undelivered> undelivered_;
  std::map<uint64_t, Time> aside_;  // Neither delivered nor failed, with the times of their posts.
  MessageFigures figures_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_LEDGER_H_
