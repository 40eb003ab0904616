#include "sim/nic/sim_poster.h"

#include <algorithm>
#include <utility>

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
  }
  if (!HasHelp()) Close();
}

// The driver's call is half of what a datagram costs, in either direction.
void SimPoster::Close() {
  const size_t requests = std::exchange(gathered_, 0);
  if (calls_.empty()) return;
  const Time now = nic_.busy_until();
  const bool must_follow =
      receives_handed_until_ > now || std::ranges::any_of(calls_, [now](const Call& call) {
        return call.account->handed_until_ > now;
      });
  const bool is_handed =
      HasHelp() &&
      (must_follow || (requests >= os::Crew::kLeastInErrand && nic_.crew.TakesErrand(now)));
  Time due = kAtOnce;
  if (is_handed) {
    nic_.Spend(SimCrew::kHandOver);
    due = nic_.crew.BeginErrand(nic_.HalvesOf(requests), nic_.busy_until());
  }
  for (const Call& call : calls_) {
    if (is_handed) {
      due += std::chrono::ceil<Duration>(nic_.HalvesOf(call.requests));
      call.account->handed_until_ = nic_.crew.errands_end();
      if (call.kind == Kind::kReceives) receives_handed_until_ = nic_.crew.errands_end();
    } else {
      nic_.SpendHalves(call.requests);
      due = nic_.processor.busy_until();
    }
    call.account->OnPosted(call.kind, call.requests, due);
  }
  calls_.clear();
}

void SimPoster::Forget(const Account& account) {
  std::erase_if(calls_, [&](const Call& call) { return call.account == &account; });
}

}  // namespace mprud::sim
