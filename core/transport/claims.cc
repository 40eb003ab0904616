#include "core/transport/claims.h"

#include <algorithm>
#include <utility>

namespace mprud {

void Claims::Add(Claim& claim) {
  claim.serial = ++serial_;
  claim.is_held = true;
  claim.is_granted = !MustWait(claim);
  waiting_ += claim.is_granted ? 0 : 1;
  longest_ = std::max(longest_, claim.end - claim.begin);
  by_begin_.insert(std::ranges::upper_bound(by_begin_, claim.begin, {}, &Claim::begin), &claim);
}

void Claims::Release(Claim& claim) {
  if (!std::exchange(claim.is_held, false)) return;
  if (!std::exchange(claim.is_granted, true)) --waiting_;
  by_begin_.erase(std::find(std::ranges::lower_bound(by_begin_, claim.begin, {}, &Claim::begin),
                            by_begin_.end(), &claim));
  if (by_begin_.empty()) longest_ = 0;
  if (waiting_ == 0) return;
  for (auto at = FirstThatMayOverlap(claim); at != by_begin_.end(); ++at) {
    Claim& other = **at;
    if (other.begin >= claim.end) break;
    if (other.is_granted || MustWait(other)) continue;
    other.is_granted = true;
    --waiting_;
    woken_.push_back(other.connection);
  }
}

Claim* Claims::FindUnder(uint64_t key) const {
  const auto found = std::ranges::find(by_begin_, key, &Claim::key);
  return found != by_begin_.end() ? *found : nullptr;
}

Claims::Iterator Claims::FirstThatMayOverlap(const Claim& claim) const {
  const uintptr_t lowest = claim.begin - std::min(claim.begin, longest_);
  return std::ranges::lower_bound(by_begin_, lowest, {}, &Claim::begin);
}

bool Claims::MustWait(const Claim& claim) const {
  for (auto at = FirstThatMayOverlap(claim); at != by_begin_.end(); ++at) {
    const Claim& other = **at;
    if (other.begin >= claim.end) break;
    if (other.end > claim.begin && other.serial < claim.serial &&
        (other.is_exclusive || claim.is_exclusive)) {
      return true;
    }
  }
  return false;
}

}  // namespace mprud
