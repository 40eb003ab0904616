#include "core/transport/connection/connection.h"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <string>
#include <utility>

namespace mprud {
namespace {

constexpr Duration kLeastSeatTime = std::chrono::milliseconds(1);
constexpr uint32_t kRequestsPerSeatTime = 256;

static_assert(Endpoint::kMaxPrivateData == wire::kMaxPrivateData);

Status CheckPrivateData(std::span<const std::byte> private_data) {
  if (private_data.size() <= wire::kMaxPrivateData) return {};
  return Error{Code::kInvalidArgument,
               "the private data has " + std::to_string(private_data.size()) +
                   " bytes; the most is " + std::to_string(wire::kMaxPrivateData) +
                   ", so send the rest as a message"};
}

std::optional<verbs::Gid> SourceIn(const std::byte* grh) {
  const auto parsed =
      verbs::ParseGrh(std::span<const std::byte, verbs::kGrhBytes>(grh, verbs::kGrhBytes));
  return parsed ? std::optional(parsed->source) : std::nullopt;
}

}  // namespace

Connection::Connection(ConnectionSide& side, ConnectionId id)
    : side_(side),
      id_(id),
      closer_(side.attention, side.setting.config.peer_timeout),
      own_terms_{side.setting.config.first_sequence.value_or(side.ports.random.Next32()),
                 static_cast<uint16_t>(side.ports.address.mtu),
                 Inbox::FirstCredit(side.setting.config)},
      opening_event_(std::make_unique<Operation>()) {}

Connection::Connection(ConnectionSide& side, IdleConnection& idle, Time now)
    : side_(side),
      id_(idle.id()),
      state_(State::kOpen),
      announced_(true),
      is_confirmed_(true),
      last_heard_(idle.last_heard()),
      receives_(idle.receives()),
      closer_(side.attention, side.setting.config.peer_timeout) {
  const auto [facts, contacts] = idle.Unpack();
  counters_ = facts.counters;
  account_.Reopen(facts.paused_at_ns != 0 ? Time(Duration(facts.paused_at_ns)) : kNever, counters_);
  options_ = facts.options;
  routes_.emplace(side_.ports, id_, facts.paths, contacts, options_.priority);
  routes_->set_peer(facts.peer);
  routes_->OpenOnDemand(facts.labels);
  seat_.emplace(side_.peers, id_.index, contacts.front(), options_.priority);
  mtu_ = counters_.mtu + facts.mtu_cut;
  chunk_margin_ = facts.chunk_margin;
  OpenStreams(facts.positions, now);
  side_.counters.rare.Note("idle_unpacked");
  if (idle.is_unanswered()) {
    side_.counters.rare.Note("idle_ping_unanswered");
    streams_->sender().ProbeAtOnce(now);
    if (!receives_.empty()) waiting_since_ = last_heard_;
  }
}

void Connection::OpenStreams(const Positions& positions, Time now) {
  const Ties ties{*routes_, counters_, side_.counters.rare, options_, *seat_, mtu_, chunk_margin_};
  streams_ =
      std::make_unique<Streams>(side_.sending, side_.receiving, ties, positions, receives_, now);
}

void Connection::CheckInvariants() const {
  assert((state_ != State::kOpen || streams_ != nullptr) && "an open connection has streams");
  assert((streams_ == nullptr || (early_.empty() && !is_half_open() && seat_)));
  assert((routes_ || state_ == State::kAssembling || !is_listening()) && "it knows its peer");
  assert((is_listening() || (receives_.empty() && early_.empty())) &&
         "its end ends all operations");
  assert((state_ != State::kClosed || streams_ == nullptr || !streams_->holds_buffers()) &&
         "kClosed comes after the device has let go of every buffer");
  assert((!may_pack_ || !streams_->is_active()) && "packing forgets nothing that is under way");
}

ConnectionCounters Connection::CountersWithGauges() const {
  ConnectionCounters counters = counters_;
  if (streams_ == nullptr) return counters;
  counters.mtu = streams_->mtu();
  if (const PathSet& paths = streams_->sender().paths(); paths.is_timed()) {
    counters.round_trip_ns =
        static_cast<uint32_t>(std::min<int64_t>(paths.quickest_round_trip().count(), UINT32_MAX));
  }
  return counters;
}

std::unique_ptr<IdleConnection> Connection::Pack() {
  counters_ = CountersWithGauges();
  const IdleConnection::Contents contents{
      {routes_->peer(), options_, routes_->size(), static_cast<uint16_t>(chunk_margin_),
       static_cast<uint16_t>(mtu_ - counters_.mtu), routes_->labels(), counters_,
       streams_->positions(),
       account_.paused_at() != kNever ? account_.paused_at().time_since_epoch().count() : 0},
      routes_->contacts()};
  return std::make_unique<IdleConnection>(id_, contents, receives_, last_heard_);
}

ConnectionInfo Connection::Inspect() const {
  ConnectionInfo info{.counters = CountersWithGauges(),
                      .priority = options_.priority,
                      .private_data = private_data_,
                      .id = id_};
  if (routes_) info.peer = routes_->contacts();
  if (streams_ == nullptr) return info;
  for (const uint32_t path : routes_->all()) info.paths.push_back(streams_->counters(path));
  info.posted_bytes = streams_->main_sender().backlog_bytes();
  return info;
}

Status Connection::Connect(const EndpointAddress& peer, std::span<const std::byte> private_data,
                           const ConnectionOptions& options) {
  if (Status status = CheckPrivateData(private_data); !status.ok()) return status;
  if (peer.contacts.empty()) {
    return Error{Code::kInvalidArgument,
                 "the peer's address is empty; pass what its address() gave"};
  }
  if (peer.is_choice && peer.contacts.size() > wire::kMaxPaths) {
    return Error{Code::kInvalidArgument, "the peer's address has more than " +
                                             std::to_string(wire::kMaxPaths) + " alternatives"};
  }
  if (options.priority >= verbs::kPriorities) {
    return Error{Code::kInvalidArgument, "the priority is " + std::to_string(options.priority) +
                                             "; it must be from 0 to 7"};
  }
  if (Status status = side_.ports.transmitter.Open(options.priority); !status.ok()) return status;
  Adopt(options);
  const uint32_t paths = side_.setting.config.paths;
  const auto contacts = std::span(peer.contacts).first(peer.is_choice ? 1 : peer.contacts.size());
  routes_.emplace(side_.ports, id_, paths, contacts, options.priority);
  if (Status status = routes_->Open(routes_->all()); !status.ok()) return status;
  seat_.emplace(side_.peers, id_.index, peer.contacts.front(), options.priority);
  wire::Offer offer{own_terms_,
                    paths,
                    side_.ports.address.contacts,
                    {private_data.begin(), private_data.end()},
                    options.priority,
                    OwnExtensions()};
  offer.contacts.resize(std::min<size_t>(offer.contacts.size(), paths));
  handshake_.Request(offer, side_.ports.random.Secret(), peer);
  state_ = State::kConnecting;
  announced_ = true;
  return {};
}

void Connection::Adopt(const ConnectionOptions& options) {
  options_ = options;
  // Opening happens on a datagram's arrival, and should not have to make the pool.
  if (options.shares_receives) side_.receiving.pools[options.pool];
  if (options.stops_at_failure) own_terms_.flags |= wire::Terms::kStopsAtFailure;
  if (!options.whole_buffers) return;
  own_terms_.flags |= wire::Terms::kForecastsAnswers;
  if (!options.shares_receives) own_terms_.flags |= wire::Terms::kForecastsRequests;
}

Status Connection::CheckAnswer(std::span<const std::byte> private_data) const {
  if (state_ == State::kRequested) return CheckPrivateData(private_data);
  return Error{Code::kNotConnected, "the connection has no request that waits for an answer"};
}

Status Connection::Accept(std::span<const std::byte> private_data,
                          const ConnectionOptions& options) {
  if (Status status = CheckAnswer(private_data); !status.ok()) return status;
  // Without queue pairs for the peer's priority, this direction goes with the rest.
  if (!side_.ports.transmitter.Open(options_.priority).ok()) options_.priority = 0;
  const std::vector<Contact> contacts = routes_->contacts();
  routes_->SetPriority(options_.priority);
  if (Status status = routes_->Open(routes_->all()); !status.ok()) return status;
  seat_.emplace(side_.peers, id_.index, contacts.front(), options_.priority);
  Adopt(options);
  options_.priority = routes_->priority();
  const wire::Origin origin = routes_->origin(handshake_.asked_path() % routes_->size());
  const std::vector<std::byte> extensions = wire::EncodeExtensions(OwnExtensions());
  own_terms_.extension_bytes = static_cast<uint16_t>(extensions.size());
  handshake_.SetAnswer(wire::Type::kAccept,
                       {wire::BytesOf(wire::Accept{origin, own_terms_}), extensions, private_data});
  state_ = State::kAccepting;
  return {};
}

Status Connection::Reject(std::span<const std::byte> private_data) {
  if (Status status = CheckAnswer(private_data); !status.ok()) return status;
  Refuse(wire::Reject::Reason::kDeclined, private_data);
  return {};
}

void Connection::Refuse(wire::Reject::Reason reason, std::span<const std::byte> private_data) {
  handshake_.SetAnswer(wire::Type::kReject, {wire::BytesOf(wire::Reject{reason}), private_data});
  state_ = State::kRejecting;
  last_heard_ = kNever;  // The linger counts from now.
}

void Connection::Close() {
  if (state_ == State::kRequested) static_cast<void>(Reject({}));
  closer_.Begin();
}

void Connection::Abort() {
  if (!is_listening()) return;
  if (state_ != State::kConnecting) SendReset();
  End(Code::kCancelled);
}

void Connection::Withdraw(Operation& operation, uint64_t& spare_bytes) {
  if (streams_->Withdraw(operation, spare_bytes) || !is_listening()) return;
  SendReset();
  End(Code::kDeviceFailure);
}

void Connection::OnConnect(const wire::Connect& connect, wire::Bytes fragment, uint32_t path,
                           const std::byte* grh, Time now) {
  if (!is_half_open()) return;
  last_heard_ = now;
  if (state_ != State::kAssembling) side_.counters.rare.Note("request_repeated");
  if (!handshake_.OnConnect(connect, fragment, path)) ++counters_.malformed;
  if (state_ == State::kAssembling && handshake_.offer().complete()) OnOffer(connect.origin, grh);
}

void Connection::OnOffer(const wire::Origin& origin, const std::byte* grh) {
  std::optional<wire::Offer> offer = wire::DecodeOffer(handshake_.offer().bytes());
  if (!offer) {
    ++side_.counters.malformed;
    return End(Code::kProtocolError);
  }
  for (Contact& contact : offer->contacts) {
    verbs::Gid& gid = contact.address.gid;
    if (verbs::IsWildcard(gid)) gid = SourceIn(grh).value_or(gid);
  }
  // Anyone can ask, so queue pairs for its priority are made only once the caller has accepted.
  options_.priority = offer->priority;
  routes_.emplace(side_.ports, id_, offer->paths, offer->contacts, 0);
  routes_->set_peer({origin.index, origin.token});
  if (offer->extensions.requires_unknown) return Refuse(wire::Reject::Reason::kOtherVersion, {});
  peer_terms_ = offer->terms;
  chunk_margin_ = offer->extensions.chunk_margin;
  private_data_ = std::move(offer->private_data);
  state_ = State::kRequested;
  announced_ = true;
  Announce(*opening_event_, Event::Kind::kConnectRequest, Code::kOk);
}

void Connection::OnDatagram(const wire::Header& header, wire::Bytes body, const std::byte* grh,
                            Time now) {
  if (!routes_ || header.path >= routes_->size()) {
    ++counters_.malformed;
    return;
  }
  bool made_sense = true;
  if (header.type == wire::Type::kReset) {
    OnReset();
  } else if (header.type == wire::Type::kAccept) {
    if (state_ == State::kConnecting) made_sense = OnAccept(body, header.path, grh, now);
  } else if (header.type == wire::Type::kReject) {
    if (state_ == State::kConnecting) made_sense = OnReject(body, now);
  } else {
    // Only our Accept can have told the peer our token.
    if (state_ == State::kAccepting) Open(header.path, now);
    if (state_ == State::kOpen) made_sense = OnOpenDatagram(header, body, grh, now);
  }
  if (!made_sense) ++counters_.malformed;
}

bool Connection::OnOpenDatagram(const wire::Header& header, wire::Bytes body, const std::byte* grh,
                                Time now) {
  last_heard_ = now;
  is_confirmed_ = true;
  heard_over_.Insert(header.path);
  if (header.type == wire::Type::kClose) return OnClose(body);
  if (header.type == wire::Type::kPing) return OnPing(body, header.path, now);
  if (header.type != wire::Type::kProbe && header.type != wire::Type::kReport) last_active_ = now;
  return streams_->OnDatagram(header, body, verbs::HasEcnMark(grh, routes_->is_ipv4(header.path)),
                              now);
}

bool Connection::OnAccept(wire::Bytes body, uint32_t path, const std::byte* grh, Time now) {
  const std::optional<wire::Accept> accept = wire::Take<wire::Accept>(body);
  if (!accept || !wire::IsValid(accept->terms)) return false;
  const std::optional<wire::Extensions> extensions = wire::TakeExtensions(accept->terms, body);
  if (!extensions || body.size() > wire::kMaxPrivateData) return false;
  routes_->set_peer({accept->origin.index, accept->origin.token});
  peer_terms_ = accept->terms;
  private_data_.assign(body.begin(), body.end());
  chunk_margin_ = extensions->chunk_margin;
  if (extensions->requires_unknown) {
    SendReset();
    End(Code::kVersionMismatch);
  } else if (Choose(grh)) {
    Open(path, now);
  } else {
    End(Code::kDeviceFailure);
  }
  return true;
}

// Keeps the address that the answer came from. False if the device has no handles for it.
bool Connection::Choose(const std::byte* grh) {
  if (handshake_.choice() == nullptr) return true;
  verbs::Address chosen = routes_->destination(0);
  chosen.gid = SourceIn(grh).value_or(chosen.gid);
  if (!routes_->Aim(chosen).ok()) return false;
  seat_.emplace(side_.peers, id_.index, routes_->contacts().front(), options_.priority);
  return true;
}

bool Connection::OnReject(wire::Bytes body, Time now) {
  const std::optional<wire::Reject> reject = wire::Take<wire::Reject>(body);
  if (!reject || body.size() > wire::kMaxPrivateData) return false;
  const Code code =
      handshake_.OnReject(reject->reason, side_.ports.seals != nullptr, side_.setting.cadence, now);
  if (code == Code::kOk) return true;
  private_data_.assign(body.begin(), body.end());
  side_.counters.rare.Note("request_rejected");
  End(code);
  return true;
}

bool Connection::OnClose(wire::Bytes body) {
  const std::optional<wire::Close> close = wire::Take<wire::Close>(body);
  if (!close) return false;
  if (close->has_sends != 0) {
    // Unless we are closing too, the caller still has receives to post.
    if (closer_.is_closing()) streams_->CancelRequests(close->delivered);
    return true;
  }
  closer_.OnClose(*close);
  streams_->CancelReceives();
  if (close->is_final != 0) streams_->CancelRequests(close->delivered);
  return true;
}

void Connection::OnReset() {
  // A peer that has finished closing has forgotten us, and that is no fault if nothing was cut off.
  const bool was_done =
      closer_.has_said() && (closer_.has_heard() || !streams_->receiver().has_receives());
  if (!was_done) side_.counters.rare.Note("peer_reset");
  End(was_done ? Code::kOk : Code::kPeerReset);
}

void Connection::Open(uint32_t path, Time now) {
  counters_.mtu = mtu_ = std::min(own_terms_.mtu, peer_terms_.mtu);
  chunk_margin_ = std::max(chunk_margin_, side_.setting.config.chunk_margin);
  options_.stops_at_failure |= (peer_terms_.flags & wire::Terms::kStopsAtFailure) != 0;
  OpenStreams(Positions::First(own_terms_, peer_terms_, path), now);
  streams_->sender().Greet();
  if (handshake_.started() != kNever) --side_.connecting;
  handshake_ = {};
  if (!seat_->is_beginning()) seat_->Leave();
  heard_over_.Insert(path);
  state_ = State::kOpen;
  last_heard_ = last_active_ = now;
  holds_event_ = true;
  Announce(*opening_event_, Event::Kind::kConnected, Code::kOk);
  while (!early_.empty()) Post(early_.Pop());
}

void Connection::OnPortChanged(uint32_t port, bool up, Time now) {
  if (state_ == State::kOpen) streams_->OnPortChanged(port, up, now);
}

Time Connection::Service(Time now) {
  Time deadline = is_listening() ? WatchPeer(now) : kNever;
  if (state_ == State::kOpen) {
    deadline = std::min(deadline, ServiceOpen(now));
  } else if (state_ == State::kConnecting) {
    deadline = std::min(deadline, ServiceRequest(now));
  } else if (answers_repeats()) {
    handshake_.AnswerIfAsked(*routes_, side_.setting.cadence, now);
  }
  CheckInvariants();
  if (state_ != State::kEnding) return deadline;

  if (streams_ != nullptr) {
    deadline = streams_->GiveBack(now);
    if (streams_->holds_buffers()) return deadline;
  }
  state_ = State::kClosed;
  if (announced_) Announce(closed_event_, Event::Kind::kClosed, end_code_);
  if (end_code_ == Code::kDeviceFailure) closed_event_.event.value = unsent_error_;
  CheckInvariants();
  return kNever;
}

// A listener may hold requests for as long as it likes, so one that is not answered soon gives up
// its seat. The more of those there are, the longer the next ones keep theirs.
Time Connection::ServiceRequest(Time now) {
  if (!seat_->Take(false)) return kNever;
  if (handshake_.started() == kNever) ++side_.connecting;
  const Time deadline = handshake_.Repeat(*routes_, side_.connecting, side_.setting.cadence,
                                          side_.setting.config.peer_timeout, now);
  if (!seat_->is_beginning()) return deadline;
  const Time settles = handshake_.started() + (kLeastSeatTime + 2 * side_.setting.device.jitter) *
                                                  (1 + side_.connecting / kRequestsPerSeatTime);
  if (now < settles) return std::min(deadline, settles);
  seat_->Settle();
  return deadline;
}

Time Connection::ServiceOpen(Time now) {
  Time deadline = streams_->Service(now);
  KeepAccount(now);
  if (const Code failure = streams_->failure(); failure != Code::kOk) {
    if (failure == Code::kDataLost) side_.counters.rare.Note("repairs_in_vain");
    SendReset();
    End(failure);
    return kNever;
  }
  deadline = std::min(deadline, closer_.is_closing() ? ServiceClose(now) : IdleDeadline(now));
  if (state_ != State::kOpen) return kNever;
  const Time silence = SilenceDeadline(now);
  if (silence == kNever && is_confirmed_) return deadline;
  return std::min({deadline, silence, PullLifeline(now)});
}

inline void Connection::KeepAccount(Time now) {
  Sender& sender = streams_->main_sender();
  bool has_settled = false;
  if (sender.has_undelivered() || !account_.is_paused()) {
    Holdup holdup = sender.FindHoldup(now);
    if (holdup != Holdup::kPosts && seat_->is_waiting()) holdup = Holdup::kWindow;
    has_settled = account_.OnTurn(holdup, {side_, *streams_, *routes_, counters_}, now);
  }
  if (side_.tracer != nullptr) [[unlikely]] {
    ShowTracer(has_settled, now);
  }
}

void Connection::ShowTracer(bool has_settled, Time now) {
  const IndexSet down = streams_->main_sender().paths().down();
  const bool has_stopped = was_shown_sending_ && account_.is_paused();
  const bool is_due = has_settled && now >= shown_at_ + side_.tracer->interval();
  if (!is_due && !has_stopped && down == shown_down_) return;
  shown_at_ = now;
  shown_down_ = down;
  was_shown_sending_ = !account_.is_paused();
  side_.tracer->OnLook(id_, Inspect(), now);
}

// Whatever keeps it from being quiet when the time has come will also bring another turn.
Time Connection::IdleDeadline(Time now) {
  const std::optional<Duration> idle_after = side_.setting.config.idle_after;
  if (!idle_after) return kNever;
  if (streams_->is_active()) return last_active_ = kNever;
  last_active_ = std::min(last_active_, now);
  if (now < last_active_ + *idle_after) return last_active_ + *idle_after;
  // The search for a route back takes several of the peer's rounds, which packing would forget.
  const Time searching_until = streams_->unheard_at() + side_.setting.cadence / 2;
  if (now < searching_until) return searching_until;
  if (streams_->DropForecast()) return kAtOnce;
  may_pack_ = !holds_event_ && streams_->is_quiet();
  return kNever;
}

Time Connection::ServiceClose(Time now) {
  // A close that is starved, or waits for a seat, has not stalled.
  const uint64_t progress = streams_->progress() + vouched_at_.time_since_epoch().count();
  switch (closer_.Next({streams_->has_requests(), streams_->MayTakeRequests(), progress,
                        streams_->sender().paths().timeout()},
                       now)) {
    case Closer::Step::kWait:
      break;
    case Closer::Step::kSay:
      SayClose(false);
      break;
    case Closer::Step::kSayLast:
      SayClose(true);
      [[fallthrough]];
    case Closer::Step::kOver:
      End(Code::kOk);
      break;
    case Closer::Step::kGiveUp:
      side_.counters.rare.Note("close_given_up");
      Abort();
      break;
  }
  return closer_.deadline();
}

void Connection::SayClose(bool is_last) {
  const bool is_final = !streams_->MayTakeRequests();
  if (is_final) streams_->Seal();
  IndexSet paths = IndexSet::Of(streams_->receiver().reply_path());
  if (closer_.tries() > 1) {
    side_.counters.rare.Note("close_repeated");
    paths = routes_->all();
  }
  for (const uint32_t path : paths) {
    const wire::Close close{
        routes_->origin(path),          streams_->receiver().delivered().wire(),
        static_cast<uint8_t>(is_final), static_cast<uint8_t>(closer_.has_heard()),
        static_cast<uint8_t>(is_last),  static_cast<uint8_t>(streams_->has_requests())};
    routes_->Send(wire::Type::kClose, path, wire::BytesOf(close));
  }
}

void Connection::SendReset() {
  if (!routes_) return;
  if (state_ == State::kRequested) {
    static_cast<void>(routes_->Open(IndexSet::Of(handshake_.asked_path() % routes_->size())));
  }
  for (const uint32_t path : routes_->all()) routes_->Send(wire::Type::kReset, path);
}

void Connection::End(Code code) {
  if (state_ == State::kConnecting && handshake_.started() != kNever) --side_.connecting;
  if (seat_) seat_->Leave();
  state_ = State::kEnding;
  end_code_ = code;
  const Code failure = code == Code::kOk ? Code::kCancelled : code;
  if (streams_ != nullptr) streams_->Cancel(failure);
  while (!receives_.empty()) early_.Push(receives_.Pop());
  while (!early_.empty()) {
    Operation* operation = early_.Pop();
    operation->event.code = failure;
    if (operation->partner != nullptr) side_.operations.Finish(operation->partner);
    side_.operations.Finish(operation);
  }
}

void Connection::Announce(Operation& node, Event::Kind kind, Code code) {
  node.event = {.kind = kind, .code = code, .connection = id_, .tag = options_.tag};
  side_.operations.events.Push(&node);
}

}  // namespace mprud
