#include "frontends/libfabric/creditor.h"

#include <algorithm>
#include <utility>

#include "frontends/libfabric/info.h"

namespace mprud::fabric {
namespace {

bool IsOwedBytes(const Link& link) { return link.in.owed >= kCreditBytes / 2; }
bool IsOwedNotices(const Link& link) { return link.in.notices_owed >= kCreditNotices / 2; }
bool IsOwed(const Link& link) { return IsOwedBytes(link) || IsOwedNotices(link); }

// The sender keeps a copy of what it has injected, so a long one counts for each of its parts.
size_t WeightOf(const Message& message) {
  if ((message.header.flags & Header::kCopied) == 0) return 1;
  return (std::clamp<size_t>(message.offer.length, 1, kMaxInParts) + kSlotBytes - 1) / kSlotBytes;
}

}  // namespace

void Creditor::Keep(Link& link, Message& message) {
  kept_messages_ += WeightOf(message);
  link.in.kept_messages += WeightOf(message);
  if (message.is_offer()) ++link.in.kept_offers;
  link.in.idle_ticks = 0;
  Enlarge(link, message, CostOf(message.copy.size()));
}

void Creditor::Enlarge(Link& link, Message& message, size_t bytes) {
  message.cost += bytes;
  kept_bytes_ += bytes;
  link.in.kept_bytes += bytes;
}

void Creditor::Release(const Message& message) {
  kept_messages_ -= WeightOf(message);
  kept_bytes_ -= message.cost;
  if (kept_bytes_ <= least_budget_ / 2) budget_ = least_budget_;
  Link* link = links_.Find(message.connection);
  if (link == nullptr) return;
  link->in.kept_messages -= WeightOf(message);
  if (link->in.kept_messages <= kQueueSize / 2) link->in.allowance = kQueueSize;
  if (message.is_offer()) --link->in.kept_offers;
  link->in.kept_bytes -= message.cost;
  link->in.idle_ticks = 0;
  Renew(*link);
}

bool Creditor::may_stretch() const { return least_budget_ >= kDefaultUnexpectedBytes; }

void Creditor::Renew(Link& link) {
  Inbound& in = link.in;
  const bool is_crowded = reporter_.is_crowded();
  if (IsOwedNotices(link) && !is_crowded) {
    links_.Tell(link, {.type = Header::Type::kNotices, .data = std::exchange(in.notices_owed, 0)});
  }
  const bool is_flooding =
      !link.is_leaving && kept_bytes_ > budget_ && in.kept_bytes > kCreditBytes / 2;
  const bool is_due = IsOwedBytes(link) || (in.is_holding && !is_flooding);
  if (is_due && (link.is_leaving || !is_crowded) &&
      (!is_flooding || in.kept_messages < in.allowance)) {
    in.is_holding = is_flooding;
    links_.Tell(link, {.type = is_flooding ? Header::Type::kHold : Header::Type::kCredit,
                       .data = std::exchange(in.owed, 0)});
  }
  if (in.is_withheld || !IsOwed(link)) return;
  withheld_.push_back(link.connection);
  in.is_withheld = true;
  links_.AskForTurns();
}

void Creditor::Widen(Link& link) {
  Inbound& in = link.in;
  if (!IsOwedBytes(link) || in.kept_messages < in.allowance) return;
  if (kept_messages_ >= kMaxOpen) {
    return limit_met_.Complain(DescribeLimit("messages that no receive has met"));
  }
  in.allowance = in.kept_messages + std::min(in.kept_messages, kMaxOpen - kept_messages_);
  Renew(link);
}

bool Creditor::RenewWithheld() {
  std::erase_if(withheld_, [&](mprud_connection connection) {
    Link* link = links_.Find(connection);
    if (link == nullptr) return true;
    Renew(*link);
    link->in.is_withheld = IsOwed(*link);
    return !link->in.is_withheld;
  });
  return !withheld_.empty();
}

}  // namespace mprud::fabric
