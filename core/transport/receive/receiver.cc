#include "core/transport/receive/receiver.h"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <optional>
#include <utility>

#include "core/base/random.h"
#include "core/congestion/tuning.h"

namespace mprud {
namespace {

// With so many in the port, a sender that hears nothing is likely to be only waiting for them.
constexpr uint32_t kBacklogOfReports = 8;

// Long reports may be more than the way back carries.
constexpr uint8_t kAsksForShortReports = 8;

constexpr int64_t kWorthTurn = 4;  // Slots.

constexpr int kRestsInCadence = 16;
constexpr Duration kLeastBeforeRest = std::chrono::milliseconds(50);

uint16_t Saturated(uint32_t count) {
  return static_cast<uint16_t>(std::min<uint32_t>(count, UINT16_MAX));
}

}  // namespace

Receiver::Receiver(ReceiveSide& side, const Ties& ties, wire::Stream stream, const Position& first,
                   const Inbox::Takers& takers)
    : side_(side),
      rare_(ties.rare),
      routes_(ties.routes),
      counters_(ties.counters),
      mtu_(ties.MtuAt(first)),
      mtu_cut_(first.mtu_cut),
      channel_(stream, first.epoch),
      told_limit_(SegmentNumber::First(first.numbers.segment).Nearest(first.segment_limit)),
      reporter_({first.numbers.report, first.numbers.wish, first.reply_path}, routes_.size()),
      placer_(ChunkNumber::First(first.numbers.chunk), ties.ChunkBytesAt(first), side.buffers,
              side.copier, counters_),
      inbox_({side.setting.config, side.operations.served, side.buffers, side.copier}, ties, first,
             placer_, takers),
      granter_({side.lanes, side.buffers, routes_, placer_, reporter_, counters_, rare_, stream},
               side.setting, side.random, first.numbers.chunk, ties.ChunkBytesAt(first)) {}

Position Receiver::position() const {
  const Reporter::Latest latest = reporter_.latest();
  return {{delivered().wire(), inbox_.arrived().base().wire(), placer_.granted().wire(),
           latest.wish, latest.report},
          told_limit_.wire(),
          latest.reply_path,
          mtu_cut_,
          channel_.epoch(),
          inbox_.forecast().is_on()};
}

Receiver::Legacy Receiver::Abandon(uint32_t completed) {
  if (!cancelled_) {
    placer_.Abandon();
    granter_.ReleaseAll();
    inbox_.OnSenderKnows(completed);
    inbox_.Undo();
  }
  return {is_sealed(), cancelled_, inbox_.stopped()};
}

void Receiver::Inherit(const Legacy& legacy) {
  if (legacy.is_sealed) Seal();
  cancelled_ = legacy.is_cancelled;
  inbox_.Stop(legacy.stopped);
}

void Receiver::Yield() {
  if (!takes_data()) return;
  yielded_ = true;
  placer_.Abandon();
  granter_.ReleaseAll();
  inbox_.DropForecast();
  reporter_.ReportAtOnce();
}

bool Receiver::OnSegment(const wire::Header& header, wire::Bytes body, bool is_marked, Time now) {
  wire::Bytes rest = body;
  const std::optional<uint32_t> number = wire::Take<uint32_t>(rest);
  const bool is_bundle = header.type == wire::Type::kBundle;
  if (!number || body.size() < (is_bundle ? sizeof(wire::Bundle) : sizeof(wire::Segment))) {
    return false;
  }
  if (!takes_data()) return true;

  has_heard_ = true;
  switch (inbox_.OnSegment(header.type, *number, body)) {
    case Inbox::Outcome::kTaken:
      reporter_.OnArrival(wire::Type::kSegment, header.path, *number, is_marked, now);
      break;
    case Inbox::Outcome::kDuplicate:
      ++counters_.duplicates;
      rare_.Note("segment_doubled");
      reporter_.OnDuplicate();
      break;
    case Inbox::Outcome::kNoRoom:
      ++counters_.no_room;
      rare_.Note("segment_without_room");
      break;
    case Inbox::Outcome::kInvalid:
      return false;
  }
  reporter_.OnDatagrams(1, now);
  return true;
}

bool Receiver::OnPiece(wire::Bytes body, uint32_t path, bool is_marked, Time now) {
  const std::optional<wire::Piece> piece = wire::Take<wire::Piece>(body);
  if (!piece) return false;
  if (!takes_data()) return true;
  has_heard_ = true;
  const bool is_back = piece->is_back != 0;
  const uint64_t parked = counters_.parked;
  const Placer::Outcome outcome = placer_.OnPiece(piece->chunk, is_back, body);
  if (counters_.parked != parked) rare_.Note("piece_parked");
  if (outcome == Placer::Outcome::kInvalid) return false;
  // A chunk counts once, by the piece that is usually sent last.
  if (is_back) granter_.OnOutcome(outcome);
  if (is_back && outcome == Placer::Outcome::kCopied) {
    reporter_.OnArrival(wire::Type::kPiece, path, piece->chunk, is_marked, now);
  }
  reporter_.OnDatagrams(is_back ? 1 : 0, now);
  return true;
}

bool Receiver::OnProbe(wire::Bytes body, uint32_t path, Time now) {
  const std::optional<wire::Probe> probe = wire::Take<wire::Probe>(body);
  if (!probe || probe->reply_path >= routes_.size() ||
      (!body.empty() && body.size() != wire::LaneCount(routes_.size()) * sizeof(uint16_t))) {
    return false;
  }
  const Reporter::ProbeEffect effect = reporter_.OnProbe(*probe, path, now);
  // Each such call makes more answers late, to all peers.
  if (effect.relabel && routes_.slow_calls().TakeForPeer(now)) {
    routes_.Relabel(*effect.relabel);
    routes_.slow_calls().OnCall(now);
  }
  if (!takes_data()) return true;
  has_heard_ = true;
  if (std::exchange(asked_at_, progress()) != progress()) asked_for_all_ = 0;
  if (effect.is_new_wish && !body.empty()) {
    granter_.OnWish(wire::Records<uint16_t>(body), probe->window);
  }
  granter_.OnProbe(*probe);
  inbox_.SetPaced(probe->is_paced != 0);
  is_asked_for_all_ |= probe->wants_all != 0;
  inbox_.OnSenderKnows(probe->completed);
  return true;
}

Time Receiver::Service(Time now) {
  if (takes_data()) {
    TakeTurn(now);
  } else {
    CountAsHeld(false);
    if (inbox_.stopped() != Code::kOk) inbox_.Cancel(Code::kCancelled);
  }
  inbox_.CheckInvariants();
  placer_.CheckInvariants();
  granter_.CheckInvariants();
  assert((takes_data() || !granter_.has_slots()) &&
         "no slot points into a buffer that was given up");
  Time rest = kNever;
  if (granter_.has_slots()) rest = owes_grants_ ? kAtOnce : RestIfSilent(now);
  blocked_ = false;
  if (now < reporter_.deadline()) return std::min(reporter_.deadline(), rest);
  if (holds_report()) return rest;
  Report(false, now);
  return granter_.log().has_more() && !blocked_ ? kAtOnce : rest;
}

inline void Receiver::TakeTurn(Time now) {
  if (std::exchange(has_heard_, false)) {
    heard_at_ = now;
    is_resting_ = false;
  }
  placer_.Settle();
  inbox_.Advance();
  if (inbox_.TakeNews()) OnNews();
  if (inbox_.must_stop()) [[unlikely]] {
    rare_.Note("stream_stopped");
    inbox_.Stop(inbox_.refusal());
    return Cancel(Code::kCancelled);
  }
  if (inbox_.forecast().has_missed()) [[unlikely]] {
    rare_.Note("forecast_missed");
    return Yield();
  }
  if (!is_resting_) Grant(now);
  // The sender may be waiting for credit that has since doubled.
  const SegmentNumber next = inbox_.arrived().base();
  const int64_t credit = inbox_.limit() - next;
  if (credit > 0 && 2 * (told_limit_ - next) < credit) reporter_.ReportSoon(now);
  // A sender that knows itself to be held hardly asks.
  if (inbox_.is_held() == is_held_) return;
  CountAsHeld(!is_held_);
  if (!is_held_) {
    heard_at_ = now;
    reporter_.ReportSoon(now);
  }
}

// A caller that has just posted a receive has often posted a send too, and that is the urgent one.
// So slots that the sender will not need for a while wait for the next turn.
inline void Receiver::Grant(Time now) {
  const ChunkNumber foreseen = placer_.bodies().end();
  inbox_.Foresee(placer_.granted() + granter_.appetite());
  const int64_t added = placer_.bodies().end() - foreseen;
  owes_grants_ = added >= kWorthTurn && !owes_grants_ && granter_.posted() >= added;
  if (!owes_grants_) granter_.TopUp(now);
}

void Receiver::CountAsHeld(bool held) {
  if (held != std::exchange(is_held_, held)) side_.held += held ? 1 : -1;
}

// Lanes, slots and bounce buffers would stay with a silent sender for the whole timeout.
Time Receiver::RestIfSilent(Time now) {
  const Duration patience = std::max(kLeastBeforeRest, side_.setting.cadence / kRestsInCadence);
  if (now < heard_at_ + patience) return heard_at_ + patience;
  const EndpointConfig& config = side_.setting.config;
  const EndpointCounters& used = side_.counters;
  if (2 * side_.buffers.in_use() <= config.buffers && 2 * used.lanes_leased <= config.lanes &&
      2 * used.slots_posted <= config.slots) {
    return now + patience;
  }
  is_resting_ = true;
  if (DropForecast()) return kAtOnce;
  granter_.ReleaseAll();
  return kNever;
}

void Receiver::OnNews() {
  reporter_.ReportAtOnce();
  if (!side_.awaits_answer()) {
    hold_ = Hold::kNone;
  } else if (!holds_report() && !blocked_ && channel_.stream() == wire::kRequests &&
             !granter_.is_streaming()) {  // A stream of chunks is waiting for its grants.
    hold_ = side_.has_caller_answered ? Hold::kForTheAnswer : Hold::kForTheCaller;
  }
}

Time Receiver::ServiceHeldReport(Time now) {
  if (std::exchange(hold_, Hold::kForTheAnswer) == Hold::kForTheCaller) return kAtOnce;
  hold_ = Hold::kNone;
  // Behind a lone answer it shares that one's doorbell, or its system call.
  Report(routes_.queue(reply_path()).has_lone_request(), now);
  return kNever;
}

void Receiver::Report(bool follows_answer, Time now) {
  // While the last report is still in the device, another would only queue up behind it.
  const SendQueue& queue = routes_.report_queue(reply_path());
  blocked_ = reporter_.paths() == IndexSet::Of(reply_path()) &&
             (!queue.HasPassed(report_ticket_) || !queue.HasRoomForControl(mtu_));
  if (blocked_) return rare_.Note("report_blocked");
  SendReport(follows_answer, now);
}

void Receiver::SendReport(bool follows_answer, Time now) {
  told_limit_ = takes_data() ? inbox_.limit() : inbox_.arrived().base();
  // A first window goes round the slots, which would not be the placement that was asked for.
  const bool takes_first_windows = side_.setting.config.placement == Placement::kAuto;
  wire::Summary summary{.segments = inbox_.arrived().base().wire(),
                        .segment_limit = told_limit_.wire(),
                        .chunks = placer_.arrived().base().wire(),
                        .granted = granter_.log().NextEnd(placer_.granted()),
                        .delivered = inbox_.delivered().wire(),
                        .held = is_held_ ? side_.held : 0,
                        .senders = Saturated(side_.lanes.active()),
                        .peers = Saturated(takes_first_windows ? side_.counters.connections : 0),
                        .flags = granter_.LaneFlags()};
  summary.flags |= wire::RefusalFlags(inbox_.refusal());
  summary.peers = std::min(summary.peers, wire::Summary::kMostPeers);
  if (side_.counters.is_busy) summary.peers |= wire::Summary::kBusy;
  if (granter_.lacks_wish()) summary.flags |= wire::Summary::kNoWish;
  reporter_.Describe(summary, now);
  wire::ReportWriter& report = side_.report;
  const bool is_asked = std::exchange(is_asked_for_all_, false);
  if (is_asked && asked_for_all_ < kAsksForShortReports) ++asked_for_all_;
  uint32_t shortest = wire::kMinMtu;
  while (placer_.arrived().end() - placer_.arrived().base() > wire::ChunkSpan(shortest) ||
         inbox_.arrived().end() - inbox_.arrived().base() > wire::SegmentSpan(shortest)) {
    shortest *= 2;
  }
  const bool is_stuck = is_asked && asked_for_all_ == kAsksForShortReports;
  report.Begin(summary, is_stuck ? shortest : mtu_);
  report.AddWords(wire::kSegmentWords, inbox_.arrived(), inbox_.arrived().end());
  report.AddWords(wire::kChunkWords, placer_.arrived(), placer_.arrived().end());
  granter_.WriteLanes(report);
  reporter_.WriteArrivals(report);
  granter_.WriteGrants(report);
  report.Finish();
  if (report.parts() > 1) rare_.Note("report_in_parts");

  // Each part has its turn to go first, since a shallow buffer drops the end of every burst.
  const auto first_part =
      static_cast<uint32_t>(is_stuck ? Mix(counters_.reports_sent) % report.parts() : 0);
  // One that finds no room is as good as lost, and the sender will ask again.
  IndexSet paths = reporter_.paths();
  if (reporter_.may_sweep()) {
    const bool has_backlog = routes_.report_queue(reply_path()).unfinished() >= kBacklogOfReports;
    paths |= reporter_.Sweep(has_backlog ? 1 : kMostPathsInRound);
  }
  if (granter_.is_streaming() && side_.lanes.active() <= kFewSenders) {
    paths |= reporter_.NextSpare();
  }
  for (const uint32_t path : paths) {
    Routes::Kind kind(wire::Type::kReport, channel_);
    kind.is_urgent = !follows_answer || path != reply_path();
    for (uint32_t sent = 0, part = first_part; sent < report.parts(); ++sent) {
      if (!routes_.Send(kind, path, report.part(part))) break;
      if (++part == report.parts()) part = 0;
    }
    if (yielded_ && !cancelled_) routes_.Send({wire::Type::kRestart, channel_}, path);
  }
  report_ticket_ = routes_.ticket();
  ++counters_.reports_sent;
  reporter_.OnReportSent();
  if (granter_.log().has_more()) reporter_.ReportAtOnce();
}

void Receiver::Cancel(Code code) {
  cancelled_ = true;
  placer_.Abandon();
  granter_.ReleaseAll();
  inbox_.Cancel(code);
}

}  // namespace mprud
