// The alternative addresses of a peer, while it is not known which of them can be reached.
//
// A host with several networks cannot tell which one its peer is on, so it offers them all. The
// likeliest has a head start, and then requests go to each in turn. A refusal rules out only the
// address that it came from, since that may be another host's, or walled off.

#ifndef MPRUD_CORE_TRANSPORT_CONNECTION_CHOICE_H_
#define MPRUD_CORE_TRANSPORT_CONNECTION_CHOICE_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/index_set.h"
#include "core/base/units.h"
#include "core/verbs/address.h"
#include "core/wire/endpoint_address.h"

namespace mprud {

class Choice {
 public:
  // Best first, and no more than an IndexSet holds.
  explicit Choice(std::span<const Contact> alternatives) {
    for (const Contact& contact : alternatives) addresses_.push_back(contact.address);
  }

  uint32_t size() const { return static_cast<uint32_t>(addresses_.size()); }

  // Where the next round of requests goes, so long after the first.
  const verbs::Address& Next(Duration elapsed) {
    if (elapsed < kHeadStart && refused_.empty() && unsent_.empty()) return addresses_.front();
    for (uint32_t tries = 0; tries < size(); ++tries) {
      turn_ = (turn_ + 1) % size();
      if (!refused_.Contains(turn_)) break;
    }
    return addresses_[turn_];
  }

  void OnRefused(const verbs::Address& address, Time when) {
    const IndexSet found = Find(address);
    if (found.empty()) return;
    refused_ |= found;
    refused_at_ = std::min(refused_at_, when);
  }
  void OnUnsent(const verbs::Address& address) { unsent_ |= Find(address); }

  // Of the first refusal, or kNever.
  Time refused_at() const { return refused_at_; }
  bool has_best_refused() const { return refused_.Contains(0); }

  // How long after that the others are still waited for.
  Duration Grace(Duration cadence) const {
    if ((IndexSet::Below(size()) - refused_ - unsent_).empty()) return {};
    return has_best_refused() ? cadence / 4 : 6 * cadence;
  }

 private:
  static constexpr Duration kHeadStart = std::chrono::milliseconds(2);

  IndexSet Find(const verbs::Address& address) const {
    IndexSet found;
    for (const uint32_t index : IndexSet::Below(size())) {
      if (addresses_[index] == address) found.Insert(index);
    }
    return found;
  }

  std::vector<verbs::Address> addresses_;
  uint32_t turn_ = 0;
  IndexSet refused_;
  IndexSet unsent_;  // This host would not send there.
  Time refused_at_ = kNever;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CONNECTION_CHOICE_H_
