#include "tools/setup/path_probe.h"

#include <algorithm>
#include <bit>
#include <chrono>

#include "core/wire/format.h"

namespace mprud::setup {
namespace {

using std::chrono::milliseconds;

constexpr uint32_t kLeast = wire::kMinMtu;
constexpr uint32_t kRoundsToBeSure = 10;
constexpr size_t kMostRounds = 4096;

// Between rounds that find nothing, so that they outlast a burst of loss or a late datagram.
constexpr Duration kPace = milliseconds(2);
constexpr Duration kLongestWait = milliseconds(20);

// After which a path that has answered is taken to have died, and its peer not to be just slow.
constexpr Duration kLongSilence = milliseconds(2000);
constexpr Duration kWaitForLastSample = milliseconds(500);

}  // namespace

PathProbe::PathProbe(const ProbeGoal& goal, Time now) : goal_(goal), next_round_(now), heard_(now) {
  if (goal_.powers_of_two) goal_.most = std::bit_floor(goal_.most);
}

std::vector<Ping> PathProbe::Poll(Time now, Time dead_at) {
  Advance(now, dead_at);
  const bool is_sample = stage_ == Stage::kSampling;
  if (done() || now < next_round_ || (is_sample && samples_sent_ == goal_.samples)) return {};
  std::vector<Ping> pings;
  for (const uint32_t size : is_sample ? std::vector{largest_} : Ladder()) {
    pings.push_back({static_cast<uint16_t>(rounds_.size()), size});
  }
  rounds_.push_back({now, largest_, is_sample});
  samples_sent_ += is_sample ? 1 : 0;
  ++silent_rounds_;
  next_round_ =
      now + (is_sample ? kLongestWait : std::min(2 * kPace * silent_rounds_, kLongestWait));
  return pings;
}

void PathProbe::Advance(Time now, Time dead_at) {
  if (stage_ == Stage::kSearching) {
    // Rounds are counted as well as time, in case it is this process that has been standing still.
    const bool is_dead = silent_rounds_ >= kRoundsToBeSure &&
                         now >= (largest_ == 0 ? dead_at : heard_ + kLongSilence);
    if (largest_ == goal_.most || fruitless_rounds_ >= kRoundsToBeSure) {
      stage_ = Stage::kSampling;
      next_round_ = now;
      if (goal_.samples > 0) round_trips_.clear();
    } else if (is_dead || rounds_.size() == kMostRounds) {
      stage_ = Stage::kDone;
      if (is_dead) largest_ = 0;
    }
  }
  if (stage_ == Stage::kSampling && samples_sent_ == goal_.samples &&
      (samples_answered_ == samples_sent_ || now >= rounds_.back().sent + kWaitForLastSample)) {
    stage_ = Stage::kDone;
  }
}

std::vector<uint32_t> PathProbe::Ladder() const {
  std::vector<uint32_t> sizes;
  for (uint32_t step = 1; largest_ != 0; step *= 2) {
    const uint32_t size = goal_.powers_of_two ? 2 * largest_ * step : largest_ + step;
    if (size >= goal_.most) break;
    sizes.push_back(size);
  }
  sizes.push_back(goal_.most);
  sizes.push_back(kLeast);
  return sizes;
}

void PathProbe::OnAnswer(const Ping& ping, Time now) {
  if (done() || ping.round >= rounds_.size() || ping.size < kLeast || ping.size > goal_.most) {
    return;
  }
  Round& round = rounds_[ping.round];
  if (round.is_sample != (stage_ == Stage::kSampling)) return;
  heard_ = now;
  silent_rounds_ = 0;
  if (ping.size > largest_ && !round.is_sample) {
    if (largest_ == 0) round_trips_.push_back(now - round.sent);
    largest_ = ping.size;
    fruitless_rounds_ = 0;
  }
  if (round.answered || (!round.is_sample && ping.size != kLeast)) return;
  round.answered = true;
  const bool is_fruitless = !round.is_sample && round.largest_then == largest_;
  fruitless_rounds_ += is_fruitless ? 1 : 0;
  if (round.is_sample) {
    ++samples_answered_;
    round_trips_.push_back(now - round.sent);
  }
  if (&round == &rounds_.back()) next_round_ = is_fruitless ? round.sent + kPace : now;
}

ProbeResult PathProbe::result() const {
  ProbeResult result{goal_.most, largest_, samples_sent_, samples_sent_ - samples_answered_};
  if (largest_ != 0 && !round_trips_.empty()) {
    std::vector<Duration> sorted = round_trips_;
    std::ranges::sort(sorted);
    result.round_trip = sorted[sorted.size() / 2];
  }
  return result;
}

}  // namespace mprud::setup
