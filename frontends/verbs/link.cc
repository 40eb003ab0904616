#include "frontends/verbs/link.h"

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

namespace mprud::preload {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr size_t kMaxAddressBytes = 16384;

// Programs connect a thousand queue pairs at once, and so many requests overflow the socket of a
// busy peer. One that has yet to answer gets one at a time, since its host tells of a closed port
// only once a second.
constexpr uint32_t kMostCallsToPeer = 16;

// A closed port looks like a rejection with no private data. So may one that replaces a lost one.
constexpr uint32_t kMostEmptyAnswers = 4;

// Between the questions of a send that waits.
constexpr Clock::duration kFirstPause = milliseconds(100);
constexpr Clock::duration kLongestPause = seconds(1);

// The least that it waits for a queue pair to reach RTR, and for one in error to be reset.
constexpr Clock::duration kTimeToGetReady = seconds(10);
constexpr Clock::duration kTimeToRecover = seconds(1);

constexpr seconds kSilenceToMention{10};

// Enough for the report of the last delivery to leave.
constexpr milliseconds kShortGrace{2};

constexpr const char* kStranger = "another kind of program answered";
constexpr const char* kPeerLeft = "the peer's queue pair or process has gone, or is in error";

// Where this host has refused to send, the event holds the errno.
const char* ReasonOf(const mprud_event& closed) {
  return closed.status == MPRUD_ERR_DEVICE && closed.value != 0
             ? std::strerror(static_cast<int>(closed.value))
             : mprud_strerror(closed.status);
}

}  // namespace

void Link::Open(const Route& route) {
  if (state_ != State::kIdle) return;
  first_address_ = hub_.identity.AddressOf(route.peer);
  std::list<Link*> place{this};
  peer_ = &hub_.peers[Identity::EndpointOf(route.peer)];
  place_ = place.begin();
  peer_->others.splice(peer_->others.end(), place);
  route_ = route;
  Enter(State::kAsking);
}

void Link::Allow(uint32_t access) {
  uint32_t denied = 0;
  if (!(access & IBV_ACCESS_REMOTE_READ)) denied |= MPRUD_NO_READS;
  if (!(access & IBV_ACCESS_REMOTE_WRITE)) denied |= MPRUD_NO_WRITES;
  if (!(access & IBV_ACCESS_REMOTE_ATOMIC)) denied |= MPRUD_NO_ATOMICS;
  if (std::exchange(denied_, denied) == denied) return;
  for (const mprud_connection connection : {out_, in_ == out_ ? 0 : in_}) {
    if (connection == 0 ||
        mprud_set_flags(hub_.endpoint, connection, MPRUD_PATIENT | denied) == MPRUD_OK) {
      continue;
    }
    // It must not go on with the old rights. As a rule it has ended, and its event is on the way.
    mprud_abort(hub_.endpoint, connection);
  }
}

void Link::Close(const Line& cause) {
  if (ended()) return;
  if (!up()) return Abort(cause);
  Enter(State::kEnded);
  cause_ = cause;
  if (question_ != 0) mprud_abort(hub_.endpoint, question_);
  mprud_disconnect(hub_.endpoint, out_);
  const Clock::time_point now = Clock::now();
  hub_.TickAt(due_at_ = now + (now < peer_->slow_until ? kShortGrace : kGrace));
}

// These calls fail only where the connection has ended already.
void Link::Abort(const Line& cause) {
  if (!ended()) cause_ = cause;
  Enter(State::kEnded);
  for (const mprud_connection connection : {question_, out_, in_ == out_ ? 0 : in_}) {
    if (connection != 0) mprud_abort(hub_.endpoint, connection);
  }
}

void Link::Lose(const Line& cause) {
  if (std::exchange(unanswered_, 0) != 0) --peer_->calls;
  question_ = out_ = in_ = 0;
  broken_ = true;
  Abort(cause);
}

void Link::Reset() {
  Enter(State::kIdle);
  search_ = {};
  broken_ = false;
  if (peer_ == nullptr) return;
  peer_->others.erase(place_);
  if (peer_->others.empty() && peer_->queued.empty()) {
    hub_.peers.erase(Identity::EndpointOf(route_.peer));
  }
  peer_ = nullptr;
}

void Link::Enter(State next) {
  state_ = next;
  due_at_ = kNever;
  if (!wants_turn()) SetQueued(false);
  if (!search_.has_sends || !searches()) return;
  search_.pause = std::clamp(search_.waited, kFirstPause, kLongestPause);
  due_at_ = Clock::now() + (next == State::kWaiting ? search_.pause : kSilenceToMention);
  hub_.TickAt(due_at_);
}

void Link::Tick(Clock::time_point now) {
  if (now < due_at_) return hub_.TickAt(due_at_);
  due_at_ = kNever;
  if (state_ == State::kWaiting) {
    search_.waited += search_.pause;
    Enter(State::kAsking);
  } else if (ended() && !quiet()) {
    peer_->slow_until = now + kGrace;
    Abort(cause_);
  } else if (unanswered_ != 0 || (queued_ && !peer_->answers)) {
    Say("a send has waited {} s for {} to answer, and goes on waiting; if that process is not "
        "stopped, set MPRUD_ADDRESS on both sides to addresses that reach each other",
        kSilenceToMention.count(), first_address_);
  }
}

void Link::Advance(bool has_sends) {
  if (!searches()) return;
  if (has_sends && !std::exchange(search_.has_sends, true)) {
    Enter(state_ == State::kWaiting && !search_.has_address ? State::kAsking : state_);
  }
  if (!wants_turn()) return;
  SetQueued(true);
  GiveTurns(*peer_);
}

bool Link::wants_turn() const {
  return unanswered_ == 0 && ((state_ == State::kAsking && question_ == 0) ||
                              (state_ == State::kDialling && out_ == 0));
}

void Link::SetQueued(bool queued) {
  if (std::exchange(queued_, queued) == queued) return;
  std::list<Link*>& to = queued ? peer_->queued : peer_->others;
  to.splice(to.end(), queued ? peer_->others : peer_->queued, place_);
}

void Link::GiveTurns(Peer& peer) {
  while (!peer.queued.empty() && peer.calls < (peer.answers ? kMostCallsToPeer : 1)) {
    peer.queued.front()->MakeCall();
  }
}

mprud_connection_options Link::Options(const void* data, uint32_t length) {
  return {.struct_size = sizeof(mprud_connection_options),
          .flags = MPRUD_STOP_AT_FAILURE | MPRUD_PATIENT | denied_ |
                   (pool_ != 0 ? uint32_t{MPRUD_SHARE_RECEIVES} : 0),
          .context = own_.number,
          .private_data = data,
          .private_length = length,
          .priority = hub_.priorities.For(route_.traffic_class),
          .pool = pool_};
}

void Link::MakeCall() {
  SetQueued(false);
  const bool asks = state_ == State::kAsking;
  const Call call{.kind = asks ? Call::kAsk : Call::kDial,
                  .to = route_.peer.number,
                  .from = own_,
                  .traffic_class = route_.traffic_class,
                  .offset = static_cast<uint32_t>(search_.address.size()),
                  .terms = asks ? Terms{} : terms_};
  const mprud_connection_options options = Options(&call, sizeof call);
  const std::string& address = asks ? first_address_ : search_.address;
  if (mprud_connect(hub_.queue, address.c_str(), &options, &unanswered_) != MPRUD_OK) {
    return GiveUp(mprud_last_error());
  }
  (asks ? question_ : out_) = unanswered_;
  search_.has_asked = false;
  ++peer_->calls;
}

void Link::OnCall(mprud_connection request, const Call& call) {
  const bool is_expected = searches() && call.from == route_.peer;
  if (is_expected) {
    route_.traffic_class = std::max(route_.traffic_class, static_cast<uint8_t>(call.traffic_class));
  }
  if (is_expected && call.kind == Call::kDial && Accept(request, call)) return;
  if (is_expected && call.kind == Call::kAsk) {
    search_.has_asked = true;
    if (state_ == State::kWaiting && dials()) {
      Enter(search_.has_address ? State::kDialling : State::kAsking);
    }
  }
  Standing standing = is_expected ? Standing::kReady : Standing::kUnready;
  if (ended()) standing = Standing::kFailed;
  Decline(hub_.endpoint, request, call, standing, route_.traffic_class);
}

bool Link::Accept(mprud_connection request, const Call& call) {
  const bool is_own = own_ == route_.peer;
  if (in_ != 0 || (dials() && !is_own)) return false;
  const mprud_connection_options options = Options(&terms_, sizeof terms_);
  if (const mprud_status status = mprud_accept(hub_.queue, request, &options)) {
    // A caller that has given up may call again.
    if (status != MPRUD_ERR_NOT_CONNECTED) GiveUp(mprud_last_error());
    return false;
  }
  in_ = request;
  if (is_own) return true;
  out_ = request;
  peer_terms_ = call.terms;
  Enter(State::kUp);
  return true;
}

void Link::OnEvent(const mprud_event& event) {
  if (event.connection == unanswered_) {
    unanswered_ = 0;
    --peer_->calls;
    peer_->answers = event.length > 0;
  }
  if (event.status == MPRUD_ERR_DEVICE && event.value == 0 && !ended()) {
    broken_ = true;
    Abort(Line("the connection to {} has ended: {}", first_address_, ReasonOf(event)));
  }
  if (event.connection == question_) {
    OnAnswer(event);
  } else if (event.connection == out_ || event.connection == in_) {
    event.kind == MPRUD_CLOSED ? OnClosed(event) : OnConnected(event);
  }
  // A link keeps its turn until it is made or has to wait.
  if (wants_turn() && peer_->calls < kMostCallsToPeer) MakeCall();
  if (peer_ != nullptr) GiveTurns(*peer_);
}

void Link::OnAnswer(const mprud_event& event) {
  if (event.kind == MPRUD_CLOSED) question_ = 0;
  if (state_ != State::kAsking) return;
  if (event.kind != MPRUD_CLOSED) return GiveUp(kStranger);
  if (event.status != MPRUD_ERR_REJECTED) return OnNoConnection(event);
  if (event.length == 0) return OnEmptyAnswer();
  search_.empty_answers = 0;
  const std::optional<Answer> answer = Answer::Of(event);
  if (!answer || search_.address.size() > kMaxAddressBytes) return GiveUp(kStranger);
  try {
    search_.address.append(answer->piece);
  } catch (const std::bad_alloc&) {
    return GiveUp("out of memory");
  }
  search_.has_address = answer->is_last;
  if (answer->standing == Standing::kReady) {
    route_.traffic_class = std::max(route_.traffic_class, answer->traffic_class);
  }
  if (search_.has_address) OnStanding(search_.has_asked ? Standing::kReady : answer->standing);
}

void Link::OnEmptyAnswer() {
  if (++search_.empty_answers < kMostEmptyAnswers) return;
  MissAll("the peer has closed its device or exited, or another kind of program answered");
}

void Link::OnStanding(Standing standing) {
  if (standing == Standing::kGone) {
    return Miss(Line("{} has no queue pair {}; it was destroyed, or dest_qp_num is wrong",
                     first_address_, route_.peer.number));
  }
  if (standing == Standing::kReady) {
    search_.waited = std::min(search_.waited, kLongestPause / 2);
    return Enter(dials() ? State::kDialling : State::kWaiting);
  }
  const bool has_failed = standing == Standing::kFailed;
  const Clock::duration limit = std::max(has_failed ? kTimeToRecover : kTimeToGetReady,
                                         retry_time_.value_or(kTimeToGetReady));
  if (search_.waited < limit || !(has_failed || retry_time_)) return Enter(State::kWaiting);
  Abort(has_failed ? Line("{}", kPeerLeft)
                   : Line("a send has waited {} s for the peer's queue pair to reach RTR with this "
                          "one's GID, LID and number",
                          std::chrono::floor<seconds>(limit).count()));
}

void Link::OnConnected(const mprud_event& event) {
  if (state_ != State::kDialling || event.connection != out_) return;
  const std::optional<Terms> terms = Terms::Of(event);
  if (!terms) return GiveUp(kStranger);
  peer_terms_ = *terms;
  if (in_ == 0) in_ = out_;
  Enter(State::kUp);
}

void Link::OnClosed(const mprud_event& event) {
  if (event.connection == out_) out_ = 0;
  if (event.connection == in_) in_ = 0;
  if (ended()) return;
  if (!up() && event.status == MPRUD_ERR_REJECTED) {
    Enter(search_.has_asked ? State::kDialling : State::kWaiting);
  } else if (!up()) {
    OnNoConnection(event);
  } else if (event.status == MPRUD_OK || event.status == MPRUD_ERR_RESET) {
    Abort(Line("{}", kPeerLeft));
  } else {
    Abort(Line("the connection to {} has ended: {}", first_address_, ReasonOf(event)));
    Say(cause_);
  }
}

void Link::OnNoConnection(const mprud_event& event) {
  if (event.status == MPRUD_ERR_RESET) {
    Miss(Line("{}", kPeerLeft));
  } else if (event.status == MPRUD_ERR_TIMEOUT || event.status == MPRUD_ERR_DEVICE) {
    MissAll(ReasonOf(event));
  } else {
    GiveUp(ReasonOf(event));
  }
}

void Link::Miss(const Line& cause) {
  if (!search_.has_sends) {
    search_ = {};
    return Enter(State::kWaiting);
  }
  Abort(cause);
  hub_.TickAt(Clock::now());  // The event may have been another queue pair's.
}

// The links that wait their turn would only find the same.
void Link::MissAll(const char* reason) {
  const Line cause("cannot connect to {} ({}); {}", first_address_, reason,
                   route_.lacks_gid
                       ? "the program gave no GID, which limits it to this host, so tell it to use "
                         "GID index 0 (ibv_rc_pingpong -g 0)"
                       : "the peer needs libmprud-verbs too, and the first entries of both sides' "
                         "MPRUD_ADDRESS must reach each other");
  Miss(cause);
  while (!peer_->queued.empty()) peer_->queued.front()->Miss(cause);
}

void Link::GiveUp(const char* reason) {
  Abort(Line("cannot connect to {}: {}", first_address_, reason));
  Say(cause_);
  hub_.TickAt(Clock::now());
}

}  // namespace mprud::preload
