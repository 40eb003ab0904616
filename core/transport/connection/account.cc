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
constexpr int kLateFactor = 2;
constexpr uint64_t kLeastSpread = 8;  // Full datagrams. Fewer keep to the prompt paths.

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

// Those that take far longer than the quickest just now, be it only by their queues. A smaller lag
// counts if the shares bear it out.
IndexSet LaggingPaths(const PathSet& paths, IndexSet standby) {
  IndexSet late;
  IndexSet very_late;
  for (const uint32_t path : paths.all() - paths.prompt() - paths.down()) {
    if (paths.round_trip(path) > kLateFactor * paths.round_trip()) late.Insert(path);
    if (paths.round_trip(path) > kFarFactor * paths.round_trip()) very_late.Insert(path);
  }
  return late == very_late || HasSlowPaths(paths, standby) ? late : very_late;
}

bool UsesAny(const PathSet& paths, IndexSet some) {
  for (const uint32_t path : some) {
    if (paths.chosen().Contains(path) || paths.load().in_flight(path) > 0) return true;
  }
  return false;
}

// Whether these have had most of the losses, and the others too few to be a limit.
bool LoseAlone(const PathSet& paths, IndexSet some) {
  if (some.empty()) return false;
  uint64_t theirs = 0;
  uint64_t lost = 0;
  uint64_t sent = 0;
  for (const uint32_t path : some) theirs += paths.counters(path).datagrams_lost;
  for (const uint32_t path : paths.all() - some) {
    const PathCounters counters = paths.counters(path);
    lost += counters.datagrams_lost;
    sent += counters.datagrams_sent;
  }
  return theirs > lost && lost * kArrivalsForEachRepair <= sent;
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
  const bool is_lossy = repairs * kArrivalsForEachRepair > arrived;
  const bool is_spread =
      carried + paths.load().in_flight() >= kLeastSpread * paths.datagram_bytes();
  const IndexSet lagging =
      is_lossy || is_spread ? LaggingPaths(paths, books.routes.standby()) : IndexSet();
  if (is_lossy) return charge(LoseAlone(paths, lagging) ? Limit::kSlowPath : Limit::kLoss, all);

  // Messages are delivered in order, and only then make room for more posts and grants.
  const Duration held_up = UsesAny(paths, lagging) ? delivery + grants : Duration::zero();
  charge(Limit::kSlowPath, held_up);
  if (books.side.counters.is_busy) return charge(Limit::kSenderCpu, all - held_up);
  if (sender.is_receiver_busy()) return charge(Limit::kReceiverCpu, all - held_up);
  if (UsesFarPath(paths)) return charge(Limit::kSlowPath, all - held_up);
  if (held_up == Duration::zero()) {
    charge(Limit::kSender, delivery);
    charge(Limit::kGrants, grants);
  }
  charge(Limit::kLink, device);
  if (window == Duration::zero()) return;
  if (window < all / 2 && fills_link(window + device)) return charge(Limit::kLink, window);
  charge(HasSlowPaths(paths, books.routes.standby()) ? Limit::kSlowPath : Limit::kWindow, window);
}

}  // namespace mprud
