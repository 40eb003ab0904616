#include "core/transport/claims.h"

#include <algorithm>
#include <utility>

namespace mprud {
namespace {

std::pair<uintptr_t, uint64_t> PlaceOf(const Claim* claim) { return {claim->begin, claim->serial}; }

bool LandsInTurn(const Claim& older, const Claim& claim) {
  return older.claimant == claim.claimant && claim.claimant->is_fenced && older.is_exclusive &&
         claim.is_exclusive;
}

void CountObstruction(const Claim& waiter, int change) {
  Claimant& holder = *waiter.blocker->claimant;
  if (&holder != waiter.claimant) holder.obstructing += change;
  if (&holder.peer != &waiter.claimant->peer) holder.peer.obstructing += change;
}

}  // namespace

void Claims::Add(Claim& claim) {
  claim.serial = ++serial_;
  claim.is_held = true;
  claim.is_yielded = false;
  claim.first_waiter = nullptr;
  WaitOrGrant(claim);
  exclusive_ += claim.is_exclusive ? 1 : 0;
  longest_ = std::max(longest_, claim.end - claim.begin);
  by_begin_.insert(std::ranges::upper_bound(by_begin_, claim.begin, {}, &Claim::begin), &claim);
}

void Claims::Release(Claim& claim) {
  if (!std::exchange(claim.is_held, false)) return;
  by_begin_.erase(std::ranges::lower_bound(by_begin_, PlaceOf(&claim), {}, PlaceOf));
  exclusive_ -= claim.is_exclusive ? 1 : 0;
  if (!claim.is_yielded) StepAside(claim);
  claim.is_granted = true;
  if (by_begin_.empty()) longest_ = 0;
}

void Claims::Yield(Claim& claim) {
  if (!std::exchange(claim.is_yielded, true)) StepAside(claim);
}

void Claims::StepAside(Claim& claim) {
  if (std::exchange(claim.is_granted, false)) {
    --claim.claimant->granted;
  } else {
    Unlink(claim);
  }
  while (Claim* waiter = claim.first_waiter) {
    Unlink(*waiter);
    WaitOrGrant(*waiter);
    if (!waiter->is_granted) continue;
    woken_.push_back(waiter->claimant->connection);
    // The next in line may have had no room for its first segment, and can now ask for it in time.
    if (const Claim* next = waiter->first_waiter) woken_.push_back(next->claimant->connection);
  }
}

void Claims::WaitOrGrant(Claim& claim) {
  Claim* blocker = claim.blocker = FindBlocker(claim);
  claim.is_granted = blocker == nullptr;
  if (claim.is_granted) {
    ++claim.claimant->granted;
    return;
  }
  claim.link = &blocker->first_waiter;
  claim.next_waiter = std::exchange(blocker->first_waiter, &claim);
  if (claim.next_waiter != nullptr) claim.next_waiter->link = &claim.next_waiter;
  const Claimant& holder = *blocker->claimant;
  const bool was_in_the_way = holder.is_in_the_way();
  CountObstruction(claim, 1);
  if (holder.is_in_the_way() && !was_in_the_way) woken_.push_back(holder.connection);
}

void Claims::Unlink(Claim& claim) {
  *claim.link = claim.next_waiter;
  if (claim.next_waiter != nullptr) claim.next_waiter->link = claim.link;
  CountObstruction(claim, -1);
}

// From the back, so that those who wait for one range form a chain.
Claim* Claims::FindBlocker(const Claim& claim) const {
  if (!claim.is_exclusive && exclusive_ == 0) return nullptr;
  const uintptr_t lowest = claim.begin - std::min(claim.begin, longest_);
  const auto first = by_begin_.begin();
  auto at = std::ranges::lower_bound(by_begin_, claim.end, {}, &Claim::begin);
  while (at != first && at[-1]->begin >= lowest) {
    Claim* other = *--at;
    if (other->serial >= claim.serial) {
      at = std::ranges::lower_bound(first, at, std::pair(other->begin, claim.serial), {}, PlaceOf);
    } else if (other->end > claim.begin && !other->is_yielded && !LandsInTurn(*other, claim) &&
               (other->is_exclusive || claim.is_exclusive)) {
      return other;
    }
  }
  return nullptr;
}

}  // namespace mprud
