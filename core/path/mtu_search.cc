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

constexpr uint32_t kSteps = 7;
constexpr uint32_t kFinestStep = 4;  // RoCE pads its payloads to this.

uint32_t StepBetween(uint32_t low, uint32_t high) {
  return ((high - low - 1) / (kSteps * kFinestStep) + 1) * kFinestStep;
}

void Add(MtuSearch::Round& round, uint32_t size) {
  round.sizes[round.count++] = static_cast<uint16_t>(size);
}

void AddBetween(MtuSearch::Round& round, uint32_t low, uint32_t high) {
  const uint32_t step = StepBetween(low, high);
  for (uint32_t size = low + step; size < high; size += step) Add(round, size);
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
    has_unsent_ = false;
    stuck_ = kind;
    answered_ = unanswered_ = 0;
    carried_ = low_ = wire::kMinMtu;
    high_ = mtu_;
    deadline_ = kAtOnce;
  }
}

void MtuSearch::GiveUp() {
  searching_ = has_unsent_ = false;
  gaps_ = {};
  deadline_ = next_growth_;
}

void MtuSearch::BeginRound(Duration timeout, Time now) {
  ++round_;
  sent_ = 0;
  has_unsent_ = true;
  if (!searching_) {
    deadline_ = next_growth_ = now + interval_;
    return;
  }
  const Duration backed_off = timeout * (2 << std::min(unanswered_++, 20U));
  deadline_ = now + std::min(backed_off, std::max(2 * timeout, interval_ / 16));
}

MtuSearch::Round MtuSearch::Unsent() const {
  Round round{.number = round_};
  if (searching_) {
    Add(round, mtu_);
    if (answered_ >= kPlainRounds) AddBetween(round, low_, high_);
    Add(round, wire::kMinMtu);
  } else {
    Add(round, most_);
    AddBetween(round, mtu_, most_);
  }
  std::shift_left(round.sizes.begin(), round.sizes.end(), sent_);
  round.count -= sent_;
  return round;
}

void MtuSearch::OnAnswer(uint32_t bytes, uint8_t round) {
  if (bytes > mtu_ && bytes <= most_) found_ = std::max(found_.value_or(0), bytes);
  if (!searching_) return;
  if (bytes >= mtu_) return GiveUp();
  if (bytes < high_) carried_ = std::max(carried_, bytes);
  if (bytes != wire::kMinMtu || round != round_ || unanswered_ == 0 || has_unsent_) return;
  unanswered_ = 0;
  deadline_ = kAtOnce;
  if (++answered_ > kPlainRounds && (answered_ - kPlainRounds) % kRoundsForSizes == 0) Narrow();
}

void MtuSearch::Narrow() {
  high_ = std::min(high_, carried_ + StepBetween(low_, high_));
  low_ = carried_;
  if (high_ - low_ > kFinestStep || answered_ < kLeastRounds) return;
  found_ = carried_;
  GiveUp();
}

}  // namespace mprud
