// The part of Connection that decides whether its peer is still there.
//
// Silence is no proof of death, so it takes a whole peer_timeout of it, in which this endpoint ran
// and asked. The word of the peer's system is proof, and ends the connection at once.

#include <algorithm>
#include <utility>

#include "core/transport/connection/connection.h"

namespace mprud {
namespace {

// These are parts of the cadence. A peer that missed the refusal asks again well within the first.
// Any later, it is refused without the private data.
constexpr int kRejectLingerPart = 16;
constexpr int kLookPart = 8;  // A long pause of our own shows only if a turn falls due in it.
constexpr int kLifelinePart = 8;
constexpr int kSeatPart = 16;
constexpr int kBlockedPart = 2;  // A route that is away for a moment costs no request.

// By then a connection has heard enough of the peer to pace itself.
constexpr uint64_t kArrivalsToSettle = 64;

}  // namespace

// Ends the connection if the peer is gone, and otherwise returns when to look again.
Time Connection::WatchPeer(Time now) {
  if (last_heard_ == kNever) last_heard_ = now;
  if (std::exchange(has_lost_patience_, false)) vouched_at_ = now;
  if (seat_) {
    ReviewSeat(now);
    // The system's word is rationed, so what one connection is told holds for all. So does the
    // answer to a lifeline.
    const bool is_in_doubt =
        state_ != State::kOpen || seat_->is_waiting() || streams_->unanswered_since() != kNever;
    if (is_in_doubt && seat_->peer().refused_at > last_heard_ &&
        (side_.ports.seals == nullptr || state_ == State::kConnecting)) {  // It may be forged.
      OnGone();
      return kNever;
    }
    if (is_in_doubt && state_ == State::kOpen) {
      vouched_at_ = std::max(vouched_at_, seat_->peer().vouched_at);
      streams_->OnVouched(seat_->peer().vouched_at);
    }
  }
  const Time verdict_at = state_ == State::kConnecting ? WatchRequest(now) : kNever;
  if (!is_listening()) return kNever;
  const Time deadline = SilenceDeadline(now);
  if (now < deadline) {
    const bool has_no_probes = state_ != State::kOpen || seat_->is_waiting();
    return has_no_probes ? std::min({deadline, verdict_at, now + side_.setting.cadence / kLookPart})
                         : deadline;
  }
  if (state_ == State::kOpen) SendReset();
  if (state_ != State::kRejecting) side_.counters.rare.Note("peer_timed_out");
  const Code silence = IsBlocked(now) ? Code::kDeviceFailure : Code::kPeerTimeout;
  End(state_ == State::kRejecting ? Code::kRejected : silence);
  return kNever;
}

// Ends a request that is in vain, and otherwise returns when it will have proved to be.
Time Connection::WatchRequest(Time now) {
  const Choice* choice = handshake_.choice();
  if (choice != nullptr && choice->refused_at() != kNever) {
    const Time due =
        side_.attention.After(choice->refused_at(), choice->Grace(side_.setting.cadence));
    if (now < due) return due;
    if (choice->has_best_refused()) seat_->peer().refused_at = now;
    OnGone();
  } else if (const Time since = handshake_.blocked_since(); since != kNever) {
    const Time due = since + side_.setting.cadence / kBlockedPart;
    if (now < due) return due;
    End(Code::kDeviceFailure);
  }
  return kNever;
}

// Whether the silence is this host's doing, since it sends on none of the paths.
bool Connection::IsBlocked(Time now) const {
  if (state_ == State::kConnecting) return handshake_.blocked_since() != kNever;
  return routes_ && (routes_->all() - unsent_).empty() &&
         unsent_at_ > now - side_.setting.config.peer_timeout / 2;
}

void Connection::OnUnsent(uint32_t path, const verbs::DeviceEvent& event, Time when) {
  if (!is_listening() || path >= paths()) return;
  handshake_.OnUnsent(path);
  if (Choice* choice = handshake_.choice()) choice->OnUnsent(event.destination);
  if (state_ == State::kOpen && streams_->unanswered_since() > unsent_at_) unsent_ = {};
  unsent_.Insert(path);
  unsent_at_ = when;
  unsent_error_ = event.error;
}

// Those that have a seat hear the peer for those that wait, and give the seat up once under way.
inline void Connection::ReviewSeat(Time now) {
  if (!seat_->is_beginning() && !seat_->is_waiting()) {
    seated_at_ = kNever;
    return;
  }
  Time heard_at = last_heard_;
  if (seat_->is_seated() || seat_->is_waiting()) {
    Peer& peer = seat_->peer();
    if (state_ == State::kOpen) {
      peer.heard_at = std::max(peer.heard_at, last_heard_);
      const PathSet& paths = streams_->sender().paths();
      if (paths.is_timed()) {
        const Duration distance = paths.round_trip() - side_.setting.device.jitter;
        peer.least_round_trip = std::min(peer.least_round_trip, distance);
      }
    }
    heard_at = peer.heard_at;
    // A request that has gone out is the listener's to answer.
    if (handshake_.started() == kNever && (seat_->is_waiting() || seated_at_ == kNever)) {
      vouched_at_ = std::max(vouched_at_, heard_at);
    }
  }
  if (state_ != State::kOpen || seat_->is_waiting()) return;
  if (seated_at_ == kNever) {
    seated_at_ = now;
    arrived_when_seated_ = streams_->arrived();
  } else if (streams_->arrived() - arrived_when_seated_ >= kArrivalsToSettle ||
             heard_at > seated_at_ + side_.setting.cadence / kSeatPart) {
    seat_->Settle();
  }
}

// The peer is dead if it says nothing while operations are open, or if it does not hear us.
Time Connection::SilenceDeadline(Time now) {
  if (state_ != State::kOpen) return HalfOpenDeadline();
  const bool is_waiting =
      streams_->is_active() || (!options_.patient && streams_->receiver().has_receives());
  waiting_since_ = is_waiting ? std::min(waiting_since_, now) : kNever;
  Time since = std::min(std::max(waiting_since_, last_heard_), streams_->unanswered_since());
  if (options_.patient) since = std::max(since, waiting_since_);
  if (since == kNever) return kNever;
  // What is held back leaves time to take the buffers from the device.
  return side_.attention.After(std::max(since, vouched_at_),
                               side_.setting.config.peer_timeout - side_.setting.cadence / 128);
}

// Anyone can ask for a connection, so requests that fall silent must make room for others.
Time Connection::HalfOpenDeadline() const {
  Duration timeout = side_.setting.config.peer_timeout;
  if (state_ == State::kAssembling || (state_ != State::kConnecting && side_.has_many_half_open)) {
    timeout = side_.setting.cadence;
  }
  if (state_ == State::kRejecting) timeout = side_.setting.cadence / kRejectLingerPart;
  return side_.attention.After(std::max(last_heard_, vouched_at_),
                               timeout - std::min(timeout, side_.setting.cadence) / 128);
}

// Probes have their connection's priority, and a higher one can starve them for any length of time.
// One lifeline speaks for all connections to a peer, but a half-open end there must hear its own.
Time Connection::PullLifeline(Time now) {
  Time since = last_heard_;
  if (is_confirmed_) {
    since = std::max(streams_->unanswered_since(), vouched_at_);
    if (since == kNever || options_.priority == verbs::kPriorities - 1) return kNever;
  }
  const Duration first = side_.setting.cadence / kLifelinePart;
  if (now < since + first) return since + first;
  Time& pulled_at = is_confirmed_ ? seat_->peer().pulled_at : pulled_at_;
  // Each takes an address handle at both ends.
  const Duration interval =
      std::max(std::max(first, (now - since) / 2) / 4, routes_->slow_calls().least_spacing());
  if (now - interval < pulled_at) return now + interval;
  pulled_at = now;
  routes_->SendPing(lifelines_pulled_++ % routes_->size(), false, true);
  return now + interval;
}

bool Connection::OnPing(wire::Bytes body, uint32_t path, Time now) {
  const std::optional<wire::Ping> ping = wire::Take<wire::Ping>(body);
  if (!ping) return false;
  const bool is_lifeline = ping->is_lifeline != 0;
  if (ping->is_answer == 0) {
    routes_->SendPing(is_lifeline ? path : streams_->receiver().reply_path(), true, is_lifeline);
  } else if (is_lifeline) {
    side_.counters.rare.Note("lifeline_answered");
    vouched_at_ = seat_->peer().vouched_at = now;
    lifelines_pulled_ = path;
  }
  return true;
}

// One rail may be walled off while the others work, so every contact that worked must refuse.
void Connection::OnRefused(uint32_t path, const verbs::Address& destination, Time when) {
  if (Choice* choice = handshake_.choice()) return choice->OnRefused(destination, when);
  if (!is_listening() || !seat_ || path >= routes_->size() ||
      routes_->destination(path) != destination) {
    return;
  }
  if (last_heard_ != kNever && last_heard_ > refused_at_) refused_ = {};
  refused_at_ = when;
  refused_ |= routes_->ToSameContactAs(path);
  if (!((heard_over_.empty() ? routes_->all() : heard_over_) - refused_).empty()) return;
  seat_->peer().refused_at = when;
  OnGone();
}

void Connection::OnGone() {
  side_.counters.rare.Note("peer_refused");
  if (state_ == State::kConnecting) return End(Code::kRejected);
  OnReset();
}

}  // namespace mprud
