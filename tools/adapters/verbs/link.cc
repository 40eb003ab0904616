#include "tools/adapters/verbs/link.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "tools/adapters/verbs/say.h"

namespace mprud::preload {
namespace {

// An answer is one of these and then a piece of the address.
constexpr char kMore = '+';
constexpr char kLast = '.';
constexpr size_t kPieceBytes = MPRUD_MAX_PRIVATE_DATA - 1;
constexpr size_t kMaxAddressBytes = 16384;

// Programs connect a thousand queue pairs at once. Though the core paces its repeats, so many
// requests overflow the socket of a busy peer for longer than the peer timeout.
constexpr uint32_t kMostCallsToPeer = 2;

// When a rejection is lost, the one that replaces it may lack the private data.
constexpr uint32_t kMostEmptyAnswers = 8;

template <typename T>
std::optional<T> DataOf(const mprud_event& event) {
  static_assert(std::has_unique_object_representations_v<T>);
  if (event.data == nullptr || event.length != sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, event.data, sizeof value);
  return value;
}

}  // namespace

std::optional<Call> Call::Of(const mprud_event& request) {
  const std::optional<Call> call = DataOf<Call>(request);
  return call && (call->kind == kAsk || call->kind == kDial) ? call : std::nullopt;
}

void Decline(Hub& hub, mprud_connection request, const std::optional<Call>& call) {
  std::string answer;
  if (call && call->kind == Call::kAsk) {
    std::string_view rest = mprud_endpoint_address(hub.endpoint);
    rest.remove_prefix(std::min<size_t>(call->offset, rest.size()));
    answer.assign(1, rest.size() > kPieceBytes ? kMore : kLast).append(rest.substr(0, kPieceBytes));
  }
  mprud_reject(hub.endpoint, request, answer.data(), answer.size());
}

void Link::Open(const Name& peer, bool lacks_gid, const Terms& terms) {
  if (state_ != State::kIdle) return;
  peer_ = peer;
  lacks_gid_ = lacks_gid;
  terms_ = terms;
  empty_answers_ = 0;
  state_ = State::kAsking;
}

void Link::Close(const std::string& cause) {
  if (ended()) return;
  if (!up()) return Abort(cause);
  state_ = State::kEnded;
  cause_ = cause;
  if (question_ != 0) mprud_abort(hub_.endpoint, question_);
  mprud_disconnect(hub_.endpoint, out_);
  abort_at_ = Clock::now() + kGrace;
  hub_.TickAt(abort_at_);
}

void Link::Abort(const std::string& cause) {
  if (!ended()) cause_ = cause;
  state_ = State::kEnded;
  abort_at_ = kNever;
  for (const mprud_connection connection : {question_, out_, in_ == out_ ? 0 : in_}) {
    if (connection != 0) mprud_abort(hub_.endpoint, connection);
  }
}

void Link::Reset() {
  state_ = State::kIdle;
  abort_at_ = kNever;
  address_.clear();
}

bool Link::OnCall(mprud_connection request, const Call& call) {
  if (state_ == State::kIdle || up() || ended() || call.from != peer_) return false;
  if (call.kind == Call::kAsk) {
    asked_since_dialling_ = true;
    if (state_ == State::kWaiting && dials()) state_ = State::kDialling;
    return false;
  }
  const bool is_own = own_ == peer_;
  if (in_ != 0 || (dials() && !is_own)) return false;
  const mprud_connection_options options{.struct_size = sizeof options,
                                         .context = own_.number,
                                         .private_data = &terms_,
                                         .private_length = sizeof terms_};
  if (mprud_accept(hub_.queue, request, &options) != MPRUD_OK) {
    GiveUp(mprud_last_error());
    return false;
  }
  in_ = request;
  if (is_own) return true;
  out_ = request;
  peer_terms_ = call.terms;
  state_ = State::kUp;
  hub_.last_connected = Clock::now();
  return true;
}

void Link::OnEvent(const mprud_event& event) {
  if (event.connection == unanswered_) {
    unanswered_ = 0;
    if (--hub_.calls[peer_endpoint()] == 0) hub_.calls.erase(peer_endpoint());
  }
  if (event.connection == question_) return OnAnswer(event);
  if (event.connection != out_ && event.connection != in_) return;
  if (event.kind == MPRUD_CLOSED) return OnClosed(event);
  if (state_ == State::kDialling && event.connection == out_) OnConnected(event);
}

void Link::Tick(Clock::time_point now) {
  if (now >= abort_at_) Abort(cause_);
  hub_.TickAt(abort_at_);
}

mprud_connection Link::Connect(const std::string& address, uint32_t kind) {
  const Call call{kind, peer_.number, own_, static_cast<uint32_t>(address_.size()),
                  kind == Call::kDial ? terms_ : Terms{}};
  const mprud_connection_options options{.struct_size = sizeof options,
                                         .context = own_.number,
                                         .private_data = &call,
                                         .private_length = sizeof call};
  mprud_connection connection = 0;
  if (mprud_connect(hub_.queue, address.c_str(), &options, &connection) == MPRUD_OK) {
    return connection;
  }
  GiveUp(mprud_last_error());
  return 0;
}

void Link::Advance() {
  const bool asks = state_ == State::kAsking && question_ == 0;
  if (!asks && !(state_ == State::kDialling && out_ == 0)) return;
  const auto calls = hub_.calls.find(peer_endpoint());
  if (calls != hub_.calls.end() && calls->second == kMostCallsToPeer) {
    hub_.starved = true;
    return;
  }
  if (asks) {
    unanswered_ = question_ = Connect(hub_.identity.AddressOf(peer_), Call::kAsk);
  } else {
    asked_since_dialling_ = false;
    unanswered_ = out_ = Connect(address_, Call::kDial);
  }
  if (unanswered_ != 0) ++hub_.calls[peer_endpoint()];
}

void Link::OnAnswer(const mprud_event& event) {
  if (event.kind == MPRUD_CLOSED) question_ = 0;
  if (state_ != State::kAsking) return;
  if (event.kind == MPRUD_CLOSED && event.status != MPRUD_ERR_REJECTED) {
    return GiveUp(mprud_strerror(event.status));
  }
  const std::string_view answer(static_cast<const char*>(event.data), event.length);
  if (event.kind == MPRUD_CLOSED && answer.empty() && ++empty_answers_ < kMostEmptyAnswers) return;
  const bool is_whole = answer.starts_with(kLast);
  if (event.kind != MPRUD_CLOSED || address_.size() > kMaxAddressBytes ||
      !(is_whole || (answer.starts_with(kMore) && answer.size() > 1))) {
    return GiveUp("another kind of program answered");
  }
  address_.append(answer.substr(1));
  if (is_whole) state_ = dials() ? State::kDialling : State::kWaiting;
}

void Link::OnConnected(const mprud_event& event) {
  const std::optional<Terms> terms = DataOf<Terms>(event);
  if (!terms) return GiveUp("another kind of program answered");
  peer_terms_ = *terms;
  if (in_ == 0) in_ = out_;
  state_ = State::kUp;
  hub_.last_connected = Clock::now();
}

void Link::OnClosed(const mprud_event& event) {
  if (event.connection == out_) out_ = 0;
  if (event.connection == in_) in_ = 0;
  if (ended()) return;
  if (state_ == State::kDialling && event.status == MPRUD_ERR_REJECTED) {
    if (!asked_since_dialling_) state_ = State::kWaiting;
  } else if (event.status == MPRUD_OK || event.status == MPRUD_ERR_RESET) {
    // As on RC, only a later send finds out that the peer has left.
    Abort("the peer's queue pair has gone, or is in error");
  } else if (up()) {
    Abort(mprud_strerror(event.status));
    Say(fmt::format("the connection to {} has ended: {}", hub_.identity.AddressOf(peer_), cause_));
  } else {
    GiveUp(mprud_strerror(event.status));
  }
}

void Link::GiveUp(const std::string& reason) {
  Abort(fmt::format(
      "cannot connect to {} ({}); {}", hub_.identity.AddressOf(peer_), reason,
      lacks_gid_ ? "the program gave no GID, which limits it to this host, so tell it to use GID "
                   "index 0 (ibv_rc_pingpong -g 0)"
                 : "the peer needs libmprud-verbs too, and the first entries of both sides' "
                   "MPRUD_ADDRESS must reach each other"));
  Say(cause_);
}

}  // namespace mprud::preload
