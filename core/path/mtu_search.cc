#include "core/path/mtu_search.h"

#include <algorithm>

#include "core/wire/format.h"

namespace mprud {
namespace {

constexpr uint32_t kRepairsBeforeSearch = 3;
constexpr int kTimeoutsBeforeSearch = 8;

// The first rounds try only the present MTU, in case the cause is congestion.
constexpr uint32_t kPlainRounds = 4;
constexpr uint32_t kRoundsForSizes = 3;
constexpr uint32_t kLeastRounds = 16;
constexpr uint32_t kUnansweredToSpace = 3;

constexpr uint32_t kSteps = 7;
constexpr uint32_t kFinestStep = 4;  // RoCE pads its payloads to this.

uint32_t StepBetween(uint32_t low, uint32_t high) {
  return ((high - low - 1) / (kSteps * kFinestStep) + 1) * kFinestStep;
}

}  // namespace

MtuSearch::MtuSearch(uint32_t mtu, uint32_t most, Duration interval, Time now)
    : deadline_(mtu < most ? now + interval : kNever),
      mtu_(mtu),
      most_(most),
      interval_(interval),
      next_growth_(deadline_) {}

void MtuSearch::Watch(const Gaps& gaps, bool has_repaired, Duration timeout, Time now) {
  if (searching_) {
    if (gaps[stuck_] != gaps_[stuck_].number) GiveUp();
    return;
  }
  for (uint32_t kind = 0; kind < gaps.size(); ++kind) {
    Gap& gap = gaps_[kind];
    if (!gaps[kind] || gaps[kind] != gap.number) gap = {gaps[kind], 0, now};
    gap.repairs += has_repaired ? 1 : 0;
    if (gap.repairs < kRepairsBeforeSearch || now < gap.since + kTimeoutsBeforeSearch * timeout ||
        mtu_ <= wire::kMinMtu) {
      continue;
    }
    searching_ = true;
    sent_ = 0;
    stuck_ = kind;
    answered_ = unanswered_ = 0;
    carried_ = low_ = wire::kMinMtu;
    high_ = mtu_;
    deadline_ = kAtOnce;
  }
}

void MtuSearch::GiveUp() {
  searching_ = is_spaced_ = false;
  sent_ = 0;
  gaps_ = {};
  deadline_ = next_growth_;
}

void MtuSearch::Round::AddBetween(uint32_t low, uint32_t high) {
  const uint32_t step = StepBetween(low, high);
  for (uint32_t size = low + step; size < high; size += step) Add(size);
}

MtuSearch::Round MtuSearch::Plan() const {
  Round round;
  if (searching_) {
    round.Add(mtu_);
    if (answered_ >= kPlainRounds) round.AddBetween(low_, high_);
    round.Add(wire::kMinMtu);
  } else {
    round.Add(most_);
    round.AddBetween(mtu_, most_);
  }
  return round;
}

MtuSearch::Trial MtuSearch::Next() const {
  return {Plan().sizes[sent_], static_cast<uint8_t>(round_ + 1), turn_};
}

void MtuSearch::OnSent(Duration timeout, Time now) {
  if (++sent_ < Plan().count) {
    if (is_spaced_) deadline_ = now + timeout / 2;
    return;
  }
  sent_ = 0;
  ++round_;
  ++turn_;
  if (!searching_) {
    deadline_ = next_growth_ = now + interval_;
    return;
  }
  deadline_ = now + timeout * (unanswered_++ == 0 ? 2 : 4);
  is_spaced_ |= unanswered_ >= kUnansweredToSpace;
}

bool MtuSearch::OnAnswer(uint32_t bytes, uint8_t round) {
  if (bytes > mtu_ && bytes <= most_) found_ = std::max(found_.value_or(0), bytes);
  if (searching_ && bytes >= mtu_) GiveUp();
  if (!searching_) return false;
  if (bytes < high_) carried_ = std::max(carried_, bytes);
  if (bytes != wire::kMinMtu || round != round_ || unanswered_ == 0) return false;
  unanswered_ = sent_ = 0;
  --turn_;
  deadline_ = kAtOnce;
  if (++answered_ > kPlainRounds && (answered_ - kPlainRounds) % kRoundsForSizes == 0) Narrow();
  return true;
}

void MtuSearch::Narrow() {
  high_ = std::min(high_, carried_ + StepBetween(low_, high_));
  low_ = carried_;
  if (high_ - low_ > kFinestStep || answered_ < kLeastRounds) return;
  found_ = carried_;
  GiveUp();
}

}  // namespace mprud
