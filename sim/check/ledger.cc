#include "sim/check/ledger.h"

#include <fmt/core.h>

#include <iterator>
#include <utility>

namespace mprud::sim {

Ledger::Ledger(uint32_t flow, uint64_t count, Findings& findings)
    : flow_(flow), count_(count), findings_(findings) {}

// False if it has been posted before.
bool Ledger::CountPost(uint64_t message, Time now) {
  if (message < figures_.posted) return false;
  figures_.posted = message + 1;
  if (!figures_.first_post) figures_.first_post = now;
  return true;
}

void Ledger::CountDelivery(Time posted, Time now) {
  ++figures_.delivered;
  figures_.last_delivery = now;
  figures_.latencies.Add(now - posted);
}

void Ledger::Post(uint64_t message, Time now) {
  if (!CountPost(message, now)) return;
  undelivered_.emplace_hint(undelivered_.end(), message, Undelivered{.posted = now});
}

void Ledger::PostAside(uint64_t message, Time now) {
  if (CountPost(message, now)) aside_.emplace_hint(aside_.end(), message, now);
}

void Ledger::Deliver(uint64_t message, Time now) {
  if (const auto aside = aside_.extract(message)) return CountDelivery(aside.mapped(), now);
  const auto entry = undelivered_.find(message);
  if (entry == undelivered_.end()) {
    Object(Rule::kOrder, message,
           message < next_delivery_ ? "was delivered twice, or after a later one"
                                    : "was delivered before it was sent");
    return;
  }
  for (auto earlier = undelivered_.begin(); earlier != entry; ++earlier) {
    if (!earlier->second.failed) {
      Object(Rule::kOrder, earlier->first, "was overtaken by a later one");
    }
  }
  CountDelivery(entry->second.posted, now);
  next_delivery_ = message + 1;
  undelivered_.erase(undelivered_.begin(), std::next(entry));
}

void Ledger::Succeed(uint64_t message) {
  if (message >= next_delivery_) {
    Object(Rule::kCompletion, message, "was reported sent before it was delivered");
  }
}

void Ledger::Fail(uint64_t message) {
  ++figures_.failed;
  aside_.erase(message);
  if (const auto entry = undelivered_.find(message); entry != undelivered_.end()) {
    entry->second.failed = true;
  }
}

void Ledger::ResumeAt(uint64_t message) {
  while (!aside_.empty() && aside_.begin()->first < message) Fail(aside_.begin()->first);
}

void Ledger::FailRest() {
  ResumeAt(count_);
  for (auto& [message, entry] : undelivered_) {
    if (!std::exchange(entry.failed, true)) ++figures_.failed;
  }
  figures_.failed += count_ - std::exchange(figures_.posted, count_);
}

void Ledger::Object(Rule rule, uint64_t message, std::string_view what) {
  findings_.Add(rule, fmt::format("flow {}, message {} {}", flow_, message, what));
}

}  // namespace mprud::sim
