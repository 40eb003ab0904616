#include "core/transport/connection/account.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace mprud {
namespace {

constexpr int kRoundTripsToSettle = 8;
constexpr Duration kLongestUnsettled = std::chrono::milliseconds(200);
constexpr double kFullLink = 0.85;
constexpr uint64_t kArrivalsForEachRepair = 50;  // With fewer, loss is the limit.
constexpr double kSlowPart = 0.3;                // Of the mean rate of the other paths.
constexpr uint32_t kPathsForEachSlow = 8;        // With more, the others make up for it.
constexpr int kFarFactor = 4;

// A stream that begins again counts from zero.
uint64_t TakeGrowth(uint64_t& before, uint64_t count) {
  return count - std::min(count, std::exchange(before, count));
}

// Messages are delivered in order, so all wait for what it carries.
bool UsesFarPath(const PathSet& paths) {
  for (const uint32_t path : paths.chosen() - paths.prompt()) {
    if (paths.least_round_trip(path) > kFarFactor * paths.round_trip()) return true;
  }
  return false;
}

}  // namespace

// Among other senders a window is too small for its shares to mean anything.
bool HasSlowPaths(const PathSet& paths, IndexSet standby) {
  const IndexSet judged = (standby & paths.chosen()).empty() ? paths.all() - standby : paths.all();
  if (judged.size() < 2 || paths.load().is_crowded()) return false;
  const auto rate = [&paths](uint32_t path) {
    if (!paths.chosen().Contains(path)) return 0.0;
    return paths.load().share(path) / (Nanoseconds(paths.round_trip(path)) + 1);
  };
  double sum = 0;
  for (const uint32_t path : judged) sum += rate(path);
  uint32_t slow = 0;
  for (const uint32_t path : judged) {
    slow += rate(path) * (judged.size() - 1) < kSlowPart * (sum - rate(path)) ? 1 : 0;
  }
  return slow * kPathsForEachSlow >= judged.size();
}

bool Account::OnTurn(Holdup next, const Books& books, Time now) {
  const Holdup last = std::exchange(holdup_, next);
  Duration elapsed = now - std::min(now, std::exchange(since_, now));
  if (last == Holdup::kPosts) {
    books.counters.limited[Limit::kSender] += elapsed.count();
    settles_at_ = now + Leisure::kPeriod;
    was_answering_ = &books.streams.main_sender() == books.streams.answering();
    return false;
  }
  // Polling would not have helped a sender that the receiver holds.
  if (elapsed > Leisure::kPeriod && last != Holdup::kReceive && !books.side.counters.is_busy) {
    const bool is_late = books.side.attention.latest().end == now;
    const Duration away =
        is_late ? elapsed : std::min(books.side.leisure.AbsenceBefore(now), elapsed);
    books.counters.limited[Limit::kSender] += away.count();
    elapsed -= away;
  }
  waited(last) += elapsed;
  if (now < settles_at_ && next != Holdup::kPosts) return false;
  Settle(books, now);
  return true;
}

// A peer that does not poll and a network that loses everything are alike until the answer comes.
void Account::SettleSilence(const Books& books) {
  Duration& silence = waited(Holdup::kAnswer);
  const bool has_lost = books.counters.retransmissions != repairs_;
  if (!has_lost && holdup_ == Holdup::kAnswer && silence < kLongestUnsettled) return;
  books.counters.limited[has_lost ? Limit::kLoss : Limit::kReceiver] +=
      std::exchange(silence, {}).count();
}

[[gnu::noinline]] void Account::Settle(const Books& books, Time now) {
  const Sender* answering = books.streams.answering();
  const Sender& sender = was_answering_ ? *answering : books.streams.sender();
  const PathSet& paths = sender.paths();
  was_answering_ = &books.streams.main_sender() == answering;
  settles_at_ = now + std::clamp(kRoundTripsToSettle * paths.round_trip(), Leisure::kPeriod,
                                 kLongestUnsettled);
  if (waited(Holdup::kAnswer) != Duration::zero()) SettleSilence(books);

  const uint64_t carried = TakeGrowth(
      carried_bytes_, books.streams.sender().paths().load().left_flight() +
                          (answering != nullptr ? answering->paths().load().left_flight() : 0));
  const uint64_t arrived = TakeGrowth(arrived_, books.streams.arrived());
  const uint64_t repairs = TakeGrowth(repairs_, books.counters.retransmissions);
  const auto take = [this](Holdup holdup) { return std::exchange(waited(holdup), {}); };
  const Duration delivery = take(Holdup::kDelivery);
  const Duration grants = take(Holdup::kGrants);
  const Duration window = take(Holdup::kWindow);
  const Duration device = take(Holdup::kDevice);
  const Duration all = delivery + grants + window + device;

  const auto charge = [&](Limit limit, Duration time) {
    books.counters.limited[limit] += time.count();
  };
  const auto fills_link = [&, rate = books.routes.UsualRate()](Duration time) {
    const double arriving = static_cast<double>(carried) * static_cast<double>(arrived) /
                            static_cast<double>(arrived + repairs + 1);
    // A virtual interface states a rate that does not bind it.
    const bool is_nominal =
        books.side.setting.device.batch_bytes > 0 && kFullLink * arriving > rate.BytesIn(time);
    return rate.bits_per_second != 0 && !is_nominal && arriving >= kFullLink * rate.BytesIn(time);
  };
  charge(Limit::kReceiver, take(Holdup::kReceive));
  if (fills_link(all)) return charge(Limit::kLink, all);
  if (repairs * kArrivalsForEachRepair > arrived) return charge(Limit::kLoss, all);
  if (books.side.counters.is_busy) return charge(Limit::kSenderCpu, all);
  if (sender.is_receiver_busy()) return charge(Limit::kReceiverCpu, all);
  if (UsesFarPath(paths)) return charge(Limit::kSlowPath, all);
  charge(Limit::kSender, delivery);
  charge(Limit::kGrants, grants);
  charge(Limit::kLink, device);
  if (window == Duration::zero()) return;
  if (window < all / 2 && fills_link(window + device)) return charge(Limit::kLink, window);
  charge(HasSlowPaths(paths, books.routes.standby()) ? Limit::kSlowPath : Limit::kWindow, window);
}

}  // namespace mprud
