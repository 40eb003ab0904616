#include "sim/nic/sim_poster.h"

#include <algorithm>

#include "backends/os/crew.h"
#include "sim/nic/nic_state.h"

namespace mprud::sim {

bool SimPoster::HasHelp() const {
  return nic_.costs.cores > 1 && nic_.costs.per_datagram > Duration::zero();
}

bool SimPoster::HasPending(const Account& account) const {
  return account.handed_until_ > nic_.busy_until() ||
         std::ranges::count(calls_, &account, &Call::account) > 0;
}

void SimPoster::Add(Account& account, Kind kind, size_t requests) {
  while (requests > 0) {
    const size_t chain = HasHelp() ? std::min<size_t>(requests, os::Crew::kMostInErrand) : requests;
    if (gathered_ + chain > os::Crew::kMostInErrand) Close();
    requests -= chain;
    if (kind == Kind::kReceives && !HasPending(account) &&
        nic_.crew.IsBehindOnErrands(nic_.busy_until())) {
      nic_.SpendHalves(chain);
      account.OnPosted(kind, chain, nic_.processor.busy_until());
      continue;
    }
    calls_.push_back({&account, kind, chain});
    gathered_ += chain;
    const size_t sends = kind == Kind::kSends ? chain : 0;
    is_worth_ = os::Crew::IsWorthErrand(gathered_, sends);
    if (is_worth_ || sends > 0) Close();
  }
  if (!HasHelp()) Close();
}

// The driver's call is half of what a datagram costs, in either direction.
void SimPoster::Close() {
  gathered_ = 0;
  if (calls_.empty()) return;
  const Time now = nic_.busy_until();
  const bool must_follow =
      receives_handed_until_ > now || std::ranges::any_of(calls_, [now](const Call& call) {
        return call.account->handed_until_ > now;
      });
  if (HasHelp() && (must_follow || (is_worth_ && nic_.crew.RoomForErrand(now) == now))) {
    return Hand();
  }
  for (const Call& call : calls_) {
    nic_.SpendHalves(call.requests);
    call.account->OnPosted(call.kind, call.requests, nic_.processor.busy_until());
  }
  calls_.clear();
}

// The first core has built the requests. For a send that is in its other half, and for a receive it
// is taken to be a quarter of this one.
void SimPoster::Hand() {
  const auto handed = [this](const Call& call) {
    return nic_.HalvesOf(call.requests) * (call.kind == Kind::kReceives ? 3 : 4) / 4;
  };
  Processor::Work all{};
  for (const Call& call : calls_) {
    nic_.Spend(nic_.HalvesOf(call.requests) - handed(call));
    all += handed(call);
  }
  nic_.Spend(nic_.crew.RoomForErrand(nic_.busy_until()) - nic_.busy_until() + SimCrew::kHandOver);
  Time due = nic_.crew.BeginErrand(all, nic_.busy_until());
  for (const Call& call : calls_) {
    due += std::chrono::ceil<Duration>(handed(call));
    call.account->handed_until_ = nic_.crew.errands_end();
    if (call.kind == Kind::kReceives) receives_handed_until_ = nic_.crew.errands_end();
    call.account->OnPosted(call.kind, call.requests, due);
  }
  calls_.clear();
}

void SimPoster::Forget(const Account& account) {
  std::erase_if(calls_, [&](const Call& call) { return call.account == &account; });
}

}  // namespace mprud::sim
