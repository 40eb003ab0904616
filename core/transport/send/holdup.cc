#include "core/transport/send/holdup.h"

#include "core/transport/send/sender.h"

namespace mprud {

Holdup Sender::FindHoldup(Time now) {
  if (!has_undelivered()) return Holdup::kPosts;
  if (held_ > 0 && !outbox_.HasSendable(ledger_)) return Holdup::kReceive;
  if (poller_.unanswered() > 1) return Holdup::kAnswer;
  if (blocked_ || awaits_portion_) return Holdup::kDevice;
  if (paths_.load().Room(now) <= 0 || outbox_.HasSendable(ledger_) || feeder_.has_unfed()) {
    return Holdup::kWindow;
  }
  const bool has_more = outbox_.has_unsent() || feeder_.granted() < outbox_.bodies().end();
  return has_more ? Holdup::kGrants : Holdup::kDelivery;
}

}  // namespace mprud
