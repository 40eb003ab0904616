#include "core/transport/send/sender.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <span>

#include "core/base/random.h"
#include "core/path/crowd.h"

namespace mprud {
namespace {

// Paths are probed before they are loaded. But peers tend to connect all at once, and would time
// each other's probes if they sent many; data will time the rest.
constexpr uint32_t kGreetedOfMany = 4;

constexpr uint32_t kBytesBetweenRounds = 65536;  // A round and its answers take up to 3,000.

constexpr uint32_t kRoundsWithSuspects = 2;
constexpr uint32_t kRoundsOfSilence = 8;
constexpr uint64_t kRepairsInStep = 8;
constexpr uint64_t kVainRepairs = 32;
constexpr uint64_t kArrivalsWorthReview = 8;

constexpr int kLossyRoundTrips = 256;
constexpr uint32_t kLeastWindowToFollow = 4;

constexpr int kIdleRoundTrips = 8;
constexpr uint32_t kFirstWindowsAtOnce = 4;
constexpr uint32_t kMostInFirstWindows = 200;  // Datagrams. A switch must hold them.

PathSet::Ports PortsOf(const Routes& routes, const Setting& setting) {
  return {routes.UsualRate(), setting.device.batch_bytes, setting.device.jitter, routes.standby()};
}

}  // namespace

Sender::Sender(SendSide& side, const Ties& ties, wire::Stream stream, const Position& first,
               Time now)
    : side_(side),
      rare_(ties.rare),
      counters_(ties.counters),
      routes_(ties.routes),
      paths_(routes_.size(), ties.ChunkBytesAt(first), PortsOf(routes_, side_.setting),
             side_.setting.config.controller),
      ledger_(first.numbers.segment, first.numbers.chunk, paths_, side_.transmissions),
      outlet_(routes_, {stream, first.epoch}, paths_, ledger_, ties.MtuAt(first),
              ties.ChunkBytesAt(first)),
      outbox_({side.operations, side.copier, side.setting.cadence}, ties, first),
      feeder_({routes_, paths_, ledger_, outlet_, outbox_.bodies(), ties.counters, ties.rare},
              stream, first.numbers.chunk, ties.ChunkBytesAt(first), first.is_forecast),
      poller_(routes_.size(), first.reply_path, side_.setting.cadence,
              paths_.TimeToSend(kBytesBetweenRounds), now),
      wish_(first.numbers.wish, wire::LaneCount(routes_.size())),
      reports_(first.numbers.report),
      mtu_search_(ties.MtuAt(first), ties.mtu, side_.setting.cadence, now),
      probed_at_(now),
      granted_(feeder_.granted()),
      mtu_(ties.MtuAt(first)),
      mtu_cut_(first.mtu_cut),
      start_(static_cast<uint16_t>(first.numbers.segment >> 16)),
      channel_(stream, first.epoch),
      stops_(ties.options.stops_at_failure && stream == wire::kRequests) {
  for (const uint32_t path : routes_.all()) {
    if (!routes_.is_port_up(path)) paths_.OnPortDown(path, now);
  }
}

Position Sender::position() const {
  return {{outbox_.completed().wire(), outbox_.sent_end().wire(), feeder_.granted().wire(),
           wish_.number().wire(), reports_.newest().wire()},
          outbox_.limit().wire(),
          poller_.reply_path(),
          mtu_cut_,
          channel_.epoch(),
          outbox_.is_forecast()};
}

void Sender::Inherit(const Outbox::Legacy& legacy) {
  outbox_.Inherit(legacy);
  has_caught_up_ = false;
  has_posted_ = was_held_ = true;
  Start();
}

void Sender::Greet() {
  if (std::exchange(has_greeted_, true)) return;
  greet_ = IndexSet::Below(routes_.size() <= kManyPaths ? routes_.size() : kGreetedOfMany);
  next_plan_ = kAtOnce;
  TellReceiver();
}

// If no path has been timed yet, the window is sized again when one has.
void Sender::Start() {
  // A path without an address handle is down, and each of its probes asks for one again.
  IndexSet refused;
  for (const uint32_t path : routes_.all()) {
    if (routes_.Reopen(path)) continue;
    rare_.Note("idle_unpack_refused");
    refused.Insert(path);
    paths_.OnPortDown(path, probed_at_);
  }
  if (refused == routes_.all()) {
    cancelled_ = true;
    failure_ = Code::kDeviceFailure;
    return;
  }
  Greet();
  paths_.Start();
  has_sized_window_ = paths_.is_timed();
}

void Sender::OnMoved(Operation& send) {
  Outbox::OnMoved(send);
  if (send.has_body) feeder_.OnMoved(send.body);
}

// Chunks' worth that go with an announcement, to fill the round trip until the first grant. They
// are copied, so a connection that has only just paused gets none. The receiver's peers might all
// begin at once, so they share a few such windows among them.
uint32_t Sender::FirstWindow(Time now) const {
  if (peers_ == 0 || now < idle_since_ + kIdleRoundTrips * paths_.round_trip()) return 0;
  const uint32_t whole = paths_.datagrams_in_round_trip() * 3 / 2;
  // Two may well be one connection each way.
  if (peers_ <= 2) return whole;
  return std::min(whole, std::min(kFirstWindowsAtOnce * whole, kMostInFirstWindows) / peers_);
}

void Sender::CountAsSending(bool sending) {
  if (sending == std::exchange(is_sending_, sending)) return;
  side_.sending += sending ? 1 : -1;
  if (sending && paths_.size() > kManyPaths) {
    rota_ = &side_.rota(routes_.local_port(0), routes_.priority());
    rota_->Join();
  } else if (rota_ != nullptr) {
    std::exchange(rota_, nullptr)->Leave();
    awaits_portion_ = false;
  }
}

void Sender::CountAsHeld(uint32_t held) {
  side_.held += (held > 0 ? 1 : 0) - (std::exchange(held_, held) > 0 ? 1 : 0);
  was_held_ |= held > 0;
}

bool Sender::OnReport(const wire::ReportPart& part, uint32_t path, Time now) {
  const bool is_newest = IsNewest(part.summary);
  paths_.OnAbsence(side_.attention.latest());
  if (is_newest && path == poller_.reply_path()) {
    paths_.OnReportDelay(path, wire::Stamp(now) - part.summary.stamp, now);
  }
  if (paths_.is_sprayed()) CompareReplies(path, wire::Stamp(now) - part.summary.stamp);
  if (is_newest) {
    paths_.OnReport(LatenessOf(part, path));
    if (!cancelled_ && !TakeSnapshot(part, now)) return false;

    paths_.OnSenders(part.summary.senders, side_.sending);
    paths_.OnReported(part.summary.stamp);
    peers_ = part.summary.peers & wire::Summary::kMostPeers;
    is_receiver_busy_ = (part.summary.peers & wire::Summary::kBusy) != 0;
    if (part.summary.held > 0) {
      if (held_ == 0) probed_at_ = now;
      repairs_ = 0;  // It had no room for them, which is no fault of the paths.
    }
    if (held_ != part.summary.held) CountAsHeld(part.summary.held);
    if (held_ > 0 && outbox_.limit() <= ledger_.segments().base()) ForgetRefusedFlight(now);
    wish_.OnConfirmed(part.summary.wish);
    if ((part.summary.flags & wire::Summary::kNoWish) != 0 && wish_.is_confirmed()) TellReceiver();
    poller_.OnAbsence(side_.attention.latest());
    if (const uint32_t old = poller_.reply_path(); poller_.OnReport(path, now, paths_.timeout())) {
      paths_.Doubt(old, now);
      TellReceiver();
      rare_.Note("reply_path_moved");
    }
  } else {
    rare_.Note("report_outdated");
    poller_.OnOldReport(path);
  }
  if (cancelled_) return true;
  // Grants and echoes hold however old their report is.
  if (!TakeGrants(part, now)) return false;
  TakeEchoes(part, now);
  if (part.arrivals.size() > 0) poller_.OnTimed();
  if (!has_sized_window_ && paths_.is_timed() &&
      (has_posted_ || (outbox_.is_forecast() && has_greeted_))) {
    Start();
    Plan(now);
  }
  if (is_newest) {
    granted_ = feeder_.granted().Nearest(part.summary.granted);
    for (size_t i = 0; i < part.lanes.size(); ++i) feeder_.OnLaneState(part.lanes[i]);
  }
  return true;
}

void Sender::CompareReplies(uint32_t path, uint32_t delay) {
  if (path != poller_.reply_path()) return reply_choice_.OnSpare(path, delay);
  if (const auto better = reply_choice_.OnUsual(delay, paths_.load().least_round_trip() / 2)) {
    poller_.MoveReplies(*better);
    TellReceiver();
    rare_.Note("reply_path_moved");
  }
}

bool Sender::IsNewest(const wire::Summary& summary) {
  // An old report, one lap late, looks new but for this.
  return ledger_.segments().base().Nearest(summary.segments) <= outbox_.sent_end() &&
         ledger_.chunks().base().Nearest(summary.chunks) <= feeder_.granted() &&
         reports_.Take(summary);
}

PathSet::Lateness Sender::LatenessOf(const wire::ReportPart& part, uint32_t path) const {
  for (size_t i = 0; reports_.follows_loss() && i < part.arrivals.size(); ++i) {
    if (part.arrivals[i].type == wire::Type::kProbe) return PathSet::Lateness::kCertain;
  }
  const bool took_detour = poller_.unanswered() > 0 && path != poller_.reply_path();
  const bool peer_was_away = poller_.unanswered() >= kRoundsOfSilence;
  return took_detour || peer_was_away ? PathSet::Lateness::kLikely : PathSet::Lateness::kNone;
}

bool Sender::TakeSnapshot(const wire::ReportPart& part, Time now) {
  const Code refusal = wire::RefusalIn(part.summary.flags);
  if (!has_caught_up_) [[unlikely]] {
    const MessageNumber delivered = outbox_.completed().Nearest(part.summary.delivered);
    if (!outbox_.CatchUp(delivered, refusal, feeder_.granted())) return false;
    has_caught_up_ = true;
  }
  bool moved = ledger_.OnReport(part, outbox_.sent_end(), feeder_.granted(), reports_, now);
  feeder_.OnAcknowledged();
  moved |= outbox_.SetLimit(part.summary.segment_limit);

  const MessageNumber before = outbox_.completed();
  if (!outbox_.OnDelivered(before.Nearest(part.summary.delivered), refusal, ledger_)) return false;
  has_stopped_ |= stops_ && refusal != Code::kOk;
  if (outbox_.completed() != before) {
    moved = true;
    // The receiver holds a refused message until it hears that we know.
    if (refusal != Code::kOk) TellReceiver();
    // A longer MTU can wait until little has to be sent again.
    if (mtu_search_.found()) restart_mtu_ = mtu_search_.found();
  }
  if (moved) poller_.OnProgress(now);
  return true;
}

bool Sender::TakeGrants(const wire::ReportPart& part, Time now) {
  for (size_t i = 0; i < part.grants.size(); ++i) {
    switch (feeder_.OnGrant(part.grants[i])) {
      case Feeder::GrantResult::kTaken:
        poller_.OnProgress(now);
        break;
      case Feeder::GrantResult::kKnown:
        break;
      case Feeder::GrantResult::kGap:
        rare_.Note("grant_after_gap");
        return true;
      case Feeder::GrantResult::kInvalid:
        return false;
    }
  }
  return true;
}

void Sender::TakeEchoes(const wire::ReportPart& part, Time now) {
  for (size_t i = 0; i < part.arrivals.size(); ++i) {
    const wire::Arrival echo = part.arrivals[i];
    if (echo.type != wire::Type::kProbe || echo.path >= paths_.size()) continue;
    // An echo that has lain unread for seconds can seem recent, and must not revive these.
    if (routes_.handle(echo.path) == nullptr || !routes_.is_port_up(echo.path)) continue;
    const Time sent = now - Duration(wire::Stamp(now) - echo.name);
    ledger_.OnEcho(echo.path, sent);
    if (reports_.has_all_words()) ledger_.ApplyEchoes(now);
    if (sent >= paths_.latest_arrived()) {
      pileup_.OnEcho(sent, paths_.timeout() + side_.setting.device.jitter, poller_.longest_wait(),
                     now);
    }
    paths_.OnEcho(echo.path, sent, echo.stamp, now);
  }
}

void Sender::OnSizing(const wire::Sizing& answer, Time now) {
  if (mtu_search_.OnAnswer(answer.bytes, answer.round)) mark_.time = now;
  if (mtu_search_.found().value_or(mtu_) < mtu_) restart_mtu_ = mtu_search_.found();
}

void Sender::OnPortChanged(uint32_t port, bool up, Time now) {
  for (const uint32_t path : routes_.OnLocalPort(port)) {
    if (up) {
      paths_.OnPortUp(path);
    } else {
      paths_.OnPortDown(path, now);
    }
  }
}

Time Sender::Service(bool expects_messages, Time now) {
  Time deadline = outbox_.GiveBack(now);
  const bool busy = is_busy();
  if (busy && !was_busy_) Resume(now);
  was_busy_ = busy;
  if (!is_sending_ && !outbox_.bodies().empty() && has_undelivered()) {
    if (!outbox_.is_forecast()) {
      outbox_.LeadWith(FirstWindow(now));
    } else if (peers_ > 2 && now >= idle_since_ + kIdleRoundTrips * paths_.round_trip()) {
      // Among other senders here, it leaves at a small part of the port's rate.
      paths_.LimitFirstFlight(FirstWindow(now) * (side_.sending > kFewSenders ? 2 : 1));
    }
  }
  if (has_undelivered() || is_sending_) idle_since_ = now;
  CountAsSending(has_undelivered());

  IndexSet due;
  if (now >= ledger_.deadline()) ledger_.OnDeadline(now);
  const bool is_held = IsHeld();
  const bool may_probe = now >= NextProbeAllowed(is_held);
  if (busy) {
    if (now >= paths_.deadline() && may_probe) due = RunPathTimers(now);
    if (now >= next_plan_ || paths_.revision() != planned_revision_) Plan(now);
    if (const std::optional<uint32_t> path =
            paths_.NextToRelabel(routes_.slow_calls().length(), now)) {
      Relabel(*path, now);
    }
    if (!is_suspended_) deadline = std::min(deadline, Transmit(now));
  } else if (held_ > 0 || was_held_) {
    CountAsHeld(0);
    was_held_ = false;
  }
  blocked_ = outlet_.TakeBlocked();
  CheckInvariants();

  const Poller::Need idle = expects_messages ? Poller::Need::kPeer : Poller::Need::kNothing;
  const Poller::Need need = is_busy() ? Poller::Need::kReport : idle;
  Time next_probe = poller_.Deadline(need, paths_.timeout());
  if (may_probe || !greet_.empty() || (next_ask_ == kAtOnce && has_news())) {
    if (Probe(due, now >= next_probe, now)) next_probe = poller_.Deadline(need, paths_.timeout());
  }
  if (is_busy()) next_probe = std::min({next_probe, paths_.deadline(), FollowAt()});
  if (has_news()) next_probe = std::min(next_probe, next_ask_);
  return std::min({deadline, ledger_.deadline(), std::max(next_probe, NextProbeAllowed(is_held))});
}

inline void Sender::CheckInvariants() const {
  outbox_.CheckInvariants();
  if (cancelled_) return;
  assert(ledger_.segments().base() <= outbox_.sent_end() && "only what was sent has arrived");
  assert(ledger_.chunks().base() <= feeder_.granted() && "only what was granted has arrived");
  assert(feeder_.granted() <= outbox_.bodies().end() && "grants are for chunks that exist");
  assert((paths_.open() - paths_.all()).empty() && poller_.reply_path() < paths_.size());
  assert(paths_.load().window().bytes() > 0 && "the window never closes");
  assert(side_.sending >= (is_sending_ ? 1 : 0) && side_.held >= (held_ > 0 ? 1 : 0));
}

Time Sender::Wait(Time now) {
  CountAsSending(false);
  was_busy_ = blocked_ = false;
  return outbox_.GiveBack(now);
}

// A link that fails in cycles can let a probe through, and then be down for the repair that comes
// exactly one round trip later, every time. So repairs that get nowhere wait for a random while.
Time Sender::Dither(Time now) {
  if (dithered_until_ == kNever) {
    const Duration most = paths_.round_trip();
    dithered_until_ = now + Duration(Mix(wire::Stamp(now)) % most.count());
  }
  return now < dithered_until_ ? dithered_until_ : std::exchange(dithered_until_, kNever);
}

inline Time Sender::Transmit(Time now) {
  if (repairs_ >= kRepairsInStep && progress() == mark_.progress && !mtu_search_.is_searching())
      [[unlikely]] {
    if (const Time until = Dither(now); until > now) return until;
  }
  const uint64_t before = counters_.retransmissions;
  Time next_portion = kNever;
  if (rota_ != nullptr && rota_->is_on() && paths_.is_sprayed()) {
    next_portion = TransmitInRota(now);
  } else {
    awaits_portion_ = false;
    outbox_.Transmit(outlet_, ledger_, paths_, now);
    // Lanes cannot be aligned from half a report.
    if (reports_.has_last_part()) feeder_.Transmit(now);
  }
  const uint64_t repairs = counters_.retransmissions - before;
  repairs_ += repairs;
  if (repairs > 0) side_.lost_at = now;
  if (paths_.is_sprayed()) {
    ledger_.set_lossy(now < side_.lost_at + kLossyRoundTrips * paths_.round_trip() &&
                      paths_.window_datagrams() >= kLeastWindowToFollow);
  }
  if (repairs > 0 || mtu_search_.is_searching() || now >= mtu_search_.deadline()) {
    SearchMtu(repairs > 0, now);
  }
  const Time paced = paths_.EndTurn(now);
  if (paced != kNever && paths_.load().in_flight() == 0) poller_.OnProgress(paced);
  return std::min({paced, next_portion, mtu_search_.deadline()});
}

// Segments and repairs do not wait, but take their part of the port's time. Returns when it needs
// another turn.
Time Sender::TransmitInRota(Time now) {
  const Duration datagram_time = paths_.datagram_time();
  const bool is_due = now >= next_portion_;
  if (is_due) {
    rota_->OnBacklog(routes_.transmitter().Unfinished(routes_.priority()) * datagram_time, now);
    if (awaits_portion_ && rota_->OnServed(datagram_time, now)) rare_.Note("portion_grew");
  }
  const uint64_t before = paths_.load().in_flight();
  outbox_.Transmit(outlet_, ledger_, paths_, now);
  awaits_portion_ =
      reports_.has_last_part() && feeder_.TransmitPortion(is_due ? rota_->portion() : 0, now);
  if (const uint64_t sent = paths_.load().in_flight() - before; sent > 0) {
    const Time next =
        rota_->OnSent(paths_.TimeToSend(static_cast<uint32_t>(sent)), datagram_time, now);
    if (is_due) next_portion_ = next;
  }
  return awaits_portion_ ? next_portion_ : kNever;
}

void Sender::SearchMtu(bool has_repaired, Time now) {
  const auto gap = [](auto lowest, auto end) {
    return lowest < end ? std::optional(lowest.wire()) : std::nullopt;
  };
  // Whatever the round trip has been, it begins before the repairs are given up.
  const Duration timeout = std::min(paths_.timeout(), side_.setting.cadence / 16);
  mtu_search_.Watch({gap(ledger_.segments().base(), outbox_.sent_end()),
                     gap(ledger_.chunks().base(), feeder_.granted())},
                    has_repaired, timeout, now);
  while (now >= mtu_search_.deadline()) {
    if (poller_.unanswered() >= kRoundsOfSilence) {
      return mtu_search_.Postpone(now + (now - poller_.unanswered_since()) / 2 + paths_.timeout());
    }
    const MtuSearch::Trial trial = mtu_search_.Next();
    // Rounds take all paths in turn, since one that is down may well be so for its MTU.
    uint32_t path = trial.turn % paths_.size();
    for (uint32_t left = paths_.size(); left > 1 && !routes_.is_port_up(path); --left) {
      path = (path + 1) % paths_.size();
    }
    if (!routes_.SendPadded({wire::Type::kSizing, channel_}, path,
                            wire::BytesOf(wire::Sizing{trial.bytes, trial.round, 0}),
                            trial.bytes)) {
      return mtu_search_.Postpone(now + paths_.timeout() / 2);
    }
    mtu_search_.OnSent(paths_.timeout(), now);
  }
}

inline Time Sender::NextProbeAllowed(bool is_held) const {
  const bool sends = !is_held && is_busy();
  uint32_t count = side_.counters.connections - side_.counters.idle_connections;
  if (is_held) count = std::max(held_, side_.held);
  if (sends) count = std::max(paths_.load().window().senders(), side_.peers.sending());
  if (count <= Crowd::kHarmless) return pileup_.pause_end();
  const Crowd crowd(poller_.sparse(), side_.setting.device.jitter);
  const Duration most = side_.setting.config.peer_timeout / (poller_.unanswered() > 0 ? 32 : 4);
  const Duration spacing = sends ? crowd.AmongSenders(count) : crowd.AmongWaiters(count);
  return std::max(pileup_.pause_end(), probed_at_ + std::min(spacing, most));
}

inline Time Sender::FollowAt() const {
  return paths_.is_sprayed() && poller_.unanswered() == 0 ? ledger_.FollowAt() : kNever;
}

// What is in flight to silent peers must not use up the records that the others need.
void Sender::ForgetFlightIfSilent(Time now) {
  const Pool<Transmission>& records = side_.transmissions;
  if (now - side_.setting.cadence / 16 < poller_.unanswered_since() ||
      records.in_use() <= records.capacity() / 2) {
    return;
  }
  for (const uint32_t path : paths_.suspect()) ledger_.OnPathFailed(path, now);
}

// The receiver has no room for any segment, so it drops those in flight. No probe need ask.
void Sender::ForgetRefusedFlight(Time now) {
  for (const uint32_t path : paths_.all()) {
    if (paths_.load().in_flight(path) == 0) continue;
    ledger_.OnPathFailed(path, now);
    paths_.OnFlightForgotten(path, now);
  }
}

// A review reads every path, which is too much for each of a sparse series of small messages.
void Sender::Resume(Time now) {
  probed_at_ = now;
  poller_.OnProgress(now);
  if (next_plan_ != kAtOnce && paths_.arrivals_since_review() < kArrivalsWorthReview) {
    next_plan_ = std::max(next_plan_, now + paths_.round_trip());
  }
}

IndexSet Sender::RunPathTimers(Time now) {
  const PathSet::Due due = paths_.OnDeadline(now);
  for (const uint32_t path : due.failed) {
    rare_.Note("path_failed");
    ledger_.OnPathFailed(path, now);
  }
  // A silent peer says nothing about any one route; the poller tries labels then, more slowly.
  if (poller_.unanswered() <= 1 && paths_.chosen().size() <= kManyPaths) {
    // Paths that failed together fall due together, and any of them may be the one to mend.
    SlowCalls& calls = routes_.slow_calls();
    const bool is_urgent = 2 * paths_.chosen().size() < paths_.size() && calls.LeavesTime(now);
    for (const uint32_t path : due.relabel) {
      if (is_urgent || calls.Ask(now)) Relabel(path, now);
    }
  }
  return due.probe;
}

void Sender::WatchForVainRepairs(Time now) {
  const Duration timeout = side_.setting.config.peer_timeout;
  const Time silent_since = std::min(poller_.unanswered_since(), now);
  if (repairs_ == 0 || progress() != mark_.progress || now - silent_since > timeout / 4) {
    mark_ = {now, progress()};
    repairs_ = 0;
  } else if (now >= side_.attention.After(std::min(mark_.time, now), timeout)) {
    // A few repairs and then a long wait are a receiver that is late.
    if (std::exchange(repairs_, 0) >= kVainRepairs) failure_ = Code::kDataLost;
    mark_ = {now, progress()};
  }
}

void Sender::Relabel(uint32_t path, Time now) {
  rare_.Note("path_relabelled");
  routes_.Relabel(path);
  routes_.slow_calls().OnCall(now);
  paths_.OnRelabelled(path, now);
}

// Something that probes carry has changed, and must get through.
void Sender::TellReceiver() {
  wish_.Renew();
  next_ask_ = kAtOnce;
}

void Sender::Plan(Time now) {
  // What crawls along a path that is too slow to use would hold up everything behind it.
  for (const uint32_t path : paths_.Review(outbox_.backlog_bytes())) {
    rare_.Note("path_crawled");
    ledger_.OnPathFailed(path, now);
  }
  planned_revision_ = paths_.revision();
  if (is_paced_ != paths_.load().is_far()) {
    is_paced_ = !is_paced_;
    TellReceiver();
  }
  next_plan_ = now + 2 * paths_.round_trip();
  const bool needs_slots =
      !outbox_.bodies().empty() || feeder_.has_slots() || (outbox_.is_forecast() && !has_posted_);
  if (!needs_slots && greet_.empty()) return;
  std::array<uint16_t, wire::kMaxPaths> slots;  // NOLINT(*-member-init): Plan() fills it.
  const std::span<uint16_t> wanted = std::span(slots).first(wish_.lanes());
  feeder_.Plan(wanted);
  if (wish_.Update(wanted, paths_.window_datagrams(), paths_.report_delay())) {
    next_ask_ = kAtOnce;
  }
}

// Returns the paths to probe.
IndexSet Sender::AskForReport(Time now) {
  poller_.OnAbsence(side_.attention.latest());
  if (const auto single = poller_.TakeSingle(paths_.timeout(), now)) return IndexSet::Of(*single);
  const IndexSet round = poller_.BeginRound(paths_.open(), now);
  if (RelabelsInRound(poller_.unanswered(), paths_.size()) &&
      routes_.slow_calls().LeavesTime(now)) {
    Relabel(poller_.NextOf(paths_.all()), now);
  }
  // Later rounds reach the suspects in their turn.
  return poller_.unanswered() <= kRoundsWithSuspects ? round | paths_.suspect() : round;
}

// False if there was nothing to do.
bool Sender::Probe(IndexSet due, bool needs_report, Time now) {
  due |= std::exchange(greet_, {});
  const IndexSet trusted = paths_.open().empty() ? paths_.all() : paths_.open();
  if (needs_report) {
    due |= AskForReport(now);
  } else if (!(due & paths_.suspect()).empty() && !paths_.open().empty()) {
    // If this one is answered, the fault is the suspect's and not the peer's.
    due.Insert(poller_.NextOf(trusted));
  }
  // It is answered on its own path too, in case it is the reports that are lost.
  const bool follows = is_busy() && now >= FollowAt();
  if (follows) {
    if ((due & trusted).empty()) due.Insert(poller_.NextOf(trusted));
    due |= ledger_.OnFollowed(now);
  }
  if (has_news() && now >= next_ask_) {
    if ((due & trusted).empty()) due.Insert(poller_.NextOf(trusted));
    next_ask_ = now + paths_.timeout();
  }
  if (due.empty()) return needs_report;
  probed_at_ = now;
  WatchForVainRepairs(now);
  ForgetFlightIfSilent(now);

  wire::Probe probe{.stamp = wire::Stamp(now),
                    .granted = feeder_.granted().wire(),
                    .completed = outbox_.completed().wire(),
                    .reply_path = static_cast<uint8_t>(poller_.reply_path()),
                    .unanswered = static_cast<uint16_t>(follows ? 1 : poller_.unanswered()),
                    .is_paced = static_cast<uint8_t>(is_paced_),
                    .mtu = static_cast<uint16_t>(mtu_),
                    .start = start_};
  const wire::Bytes slots = wish_.Describe(probe);
  // A whole report is long, and later rounds are answered on many paths. A short answer ends the
  // silence as well, and is all that a doubtful path needs.
  const bool wants_all = poller_.unanswered() == 0 ? misses_news() || !reports_.has_last_part()
                                                   : poller_.unanswered() == 1;
  for (const uint32_t path : due) {
    probe.origin = routes_.origin(path);
    probe.wants_all = static_cast<uint8_t>(wants_all && trusted.Contains(path));
    if (routes_.Send({wire::Type::kProbe, channel_}, path, wire::BytesOf(probe), slots)) {
      paths_.OnProbeSent(path, now);
    }
  }
  return true;
}

void Sender::Cancel(std::optional<uint32_t> delivered, Code code) {
  const MessageNumber completed = outbox_.completed();
  outbox_.Cancel(delivered ? completed.Nearest(*delivered) : completed, code);
  ledger_.Clear();
  cancelled_ = true;
}

}  // namespace mprud
