#include "core/transport/connection.h"

#include <algorithm>
#include <string>

namespace mprud {
namespace {

// A peer that missed the refusal asks again well within this part of peer_timeout. Any later, it
// is refused without the private data.
constexpr int kRejectLingerPart = 16;

static_assert(Endpoint::kMaxPrivateData == wire::kMaxPrivateData);

Status CheckPrivateData(std::span<const std::byte> private_data) {
  if (private_data.size() <= wire::kMaxPrivateData) return {};
  return Error{Code::kInvalidArgument,
               "the private data has " + std::to_string(private_data.size()) +
                   " bytes; the most is " + std::to_string(wire::kMaxPrivateData) +
                   ", so send the rest as a message"};
}

}  // namespace

Connection::Connection(Resources& resources, ConnectionId id)
    : resources_(resources),
      id_(id),
      closer_(resources.config.peer_timeout),
      own_terms_{resources.config.first_sequence.value_or(resources.random.Next32()),
                 static_cast<uint16_t>(resources.address.mtu),
                 Inbox::FirstCredit(resources.config)} {}

ConnectionInfo Connection::Inspect() const {
  ConnectionInfo info{.counters = counters_, .private_data = private_data_};
  if (sender_ == nullptr) return info;
  for (const uint32_t path : routes_->all()) info.paths.push_back(sender_->paths().counters(path));
  return info;
}

Status Connection::Connect(const EndpointAddress& peer, std::span<const std::byte> private_data) {
  if (Status status = CheckPrivateData(private_data); !status.ok()) return status;
  if (peer.contacts.empty()) {
    return Error{Code::kInvalidArgument,
                 "the peer's address is empty; pass what its address() gave"};
  }
  const uint32_t paths = resources_.config.paths;
  routes_ = std::make_unique<Routes>(resources_, id_, paths, peer.contacts);
  if (Status status = routes_->Open(routes_->all()); !status.ok()) return status;
  wire::Offer offer{
      own_terms_, paths, resources_.address.contacts, {private_data.begin(), private_data.end()}};
  offer.contacts.resize(std::min<size_t>(offer.contacts.size(), paths));
  handshake_.Request(offer, resources_.random.Next());
  state_ = State::kConnecting;
  announced_ = true;
  return {};
}

Status Connection::CheckAnswer(std::span<const std::byte> private_data) const {
  if (state_ == State::kRequested) return CheckPrivateData(private_data);
  return Error{Code::kNotConnected, "the connection has no request that waits for an answer"};
}

Status Connection::Accept(std::span<const std::byte> private_data) {
  if (Status status = CheckAnswer(private_data); !status.ok()) return status;
  if (Status status = routes_->Open(routes_->all()); !status.ok()) return status;
  const wire::Origin origin = routes_->origin(handshake_.asked_path() % routes_->size());
  handshake_.SetAnswer(wire::Type::kAccept, wire::BytesOf(wire::Accept{origin, own_terms_}),
                       private_data);
  state_ = State::kAccepting;
  return {};
}

Status Connection::Reject(std::span<const std::byte> private_data) {
  if (Status status = CheckAnswer(private_data); !status.ok()) return status;
  handshake_.SetAnswer(wire::Type::kReject,
                       wire::BytesOf(wire::Reject{wire::Reject::Reason::kDeclined}), private_data);
  state_ = State::kRejecting;
  last_heard_ = kNever;  // The linger counts from now.
  return {};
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

void Connection::Post(Operation* operation) {
  if (state_ != State::kOpen) {
    early_.Push(operation);
  } else if (operation->event.kind == Event::Kind::kSent) {
    sender_->Post(operation);
  } else {
    receiver_->Post(operation);
  }
}

void Connection::OnConnect(const wire::Connect& connect, wire::Bytes fragment, uint32_t path,
                           Time now) {
  if (state_ > State::kAccepting) return;
  last_heard_ = now;
  if (!handshake_.OnConnect(connect, fragment, path)) ++counters_.malformed;
  if (state_ == State::kAssembling && handshake_.offer().complete()) OnOffer(connect.origin);
}

void Connection::OnOffer(const wire::Origin& origin) {
  std::optional<wire::Offer> offer = wire::DecodeOffer(handshake_.offer().bytes());
  if (!offer) {
    ++resources_.counters.malformed;
    return End(Code::kProtocolError);
  }
  routes_ = std::make_unique<Routes>(resources_, id_, offer->paths, offer->contacts);
  routes_->set_peer({origin.index, origin.token});
  peer_terms_ = offer->terms;
  private_data_ = std::move(offer->private_data);
  state_ = State::kRequested;
  announced_ = true;
  Announce(request_event_, Event::Kind::kConnectRequest, Code::kOk);
}

void Connection::OnDatagram(const wire::Header& header, wire::Bytes body, const std::byte* grh,
                            Time now) {
  if (routes_ == nullptr || header.path >= routes_->size()) {
    ++counters_.malformed;
    return;
  }
  bool made_sense = true;
  if (header.type == wire::Type::kReset) {
    OnReset();
  } else if (header.type == wire::Type::kAccept) {
    if (state_ == State::kConnecting) made_sense = OnAccept(body, header.path, now);
  } else if (header.type == wire::Type::kReject) {
    if (state_ == State::kConnecting) made_sense = OnReject(body);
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
  const bool is_marked = verbs::HasEcnMark(grh, routes_->is_ipv4(header.path));
  switch (header.type) {
    case wire::Type::kSegment:
      return receiver_->OnSegment(body, header.path, is_marked, now);
    case wire::Type::kPiece:
      return receiver_->OnPiece(body, header.path, is_marked, now);
    case wire::Type::kProbe:
      return receiver_->OnProbe(body, header.path, now);
    case wire::Type::kReport: {
      const std::optional<wire::ReportPart> part = wire::DecodeReport(body);
      return part && sender_->OnReport(*part, header.path, now);
    }
    case wire::Type::kClose:
      return OnClose(body);
    default:
      return false;
  }
}

bool Connection::OnAccept(wire::Bytes body, uint32_t path, Time now) {
  const std::optional<wire::Accept> accept = wire::Take<wire::Accept>(body);
  if (!accept || !wire::IsValid(accept->terms) || body.size() > wire::kMaxPrivateData) return false;
  routes_->set_peer({accept->origin.index, accept->origin.token});
  peer_terms_ = accept->terms;
  private_data_.assign(body.begin(), body.end());
  Open(path, now);
  return true;
}

bool Connection::OnReject(wire::Bytes body) {
  const std::optional<wire::Reject> reject = wire::Take<wire::Reject>(body);
  if (!reject || body.size() > wire::kMaxPrivateData) return false;
  private_data_.assign(body.begin(), body.end());
  End(reject->reason == wire::Reject::Reason::kOtherVersion ? Code::kVersionMismatch
                                                            : Code::kRejected);
  return true;
}

bool Connection::OnClose(wire::Bytes body) {
  const std::optional<wire::Close> close = wire::Take<wire::Close>(body);
  if (!close) return false;
  if (close->has_sends != 0) {
    // Unless we are closing too, the caller still has receives to post.
    if (closer_.is_closing()) sender_->Cancel(close->delivered, Code::kCancelled);
    return true;
  }
  closer_.OnClose(*close);
  receiver_->Cancel(Code::kCancelled);
  if (close->is_final != 0) sender_->Cancel(close->delivered, Code::kCancelled);
  return true;
}

void Connection::OnReset() {
  // A peer that has finished closing has forgotten us, and that is no fault if nothing was cut off.
  const bool was_done = closer_.has_said() && (closer_.has_heard() || !receiver_->has_receives());
  End(was_done ? Code::kOk : Code::kPeerReset);
}

void Connection::Open(uint32_t path, Time now) {
  const Agreement agreement{own_terms_, peer_terms_, path};
  counters_.mtu = agreement.mtu();
  sender_ = std::make_unique<Sender>(resources_, *routes_, counters_, agreement, now);
  receiver_ = std::make_unique<Receiver>(resources_, *routes_, counters_, agreement);
  handshake_ = {};
  state_ = State::kOpen;
  last_heard_ = now;
  Announce(connected_event_, Event::Kind::kConnected, Code::kOk);
  while (!early_.empty()) Post(early_.Pop());
}

void Connection::OnPortChanged(uint32_t port, bool up, Time now) {
  if (state_ == State::kOpen) sender_->OnPortChanged(port, up, now);
}

Time Connection::Service(Time now) {
  Time deadline = kNever;
  if (is_listening()) {
    deadline = SilenceDeadline(now);
    if (now >= deadline) {
      if (state_ == State::kOpen) SendReset();
      End(state_ == State::kRejecting ? Code::kRejected : Code::kPeerTimeout);
    }
  }
  if (state_ == State::kOpen) {
    deadline = std::min(deadline, ServiceOpen(now));
  } else if (state_ == State::kConnecting) {
    deadline = std::min(deadline, handshake_.Repeat(*routes_, now));
  } else if (state_ == State::kAccepting || state_ == State::kRejecting) {
    handshake_.AnswerIfAsked(*routes_);
  }
  if (state_ != State::kEnding) return deadline;

  if (sender_ != nullptr) {
    deadline = sender_->GiveBack(now);
    if (sender_->holds_buffers()) return deadline;
  }
  state_ = State::kClosed;
  if (announced_) Announce(closed_event_, Event::Kind::kClosed, end_code_);
  return kNever;
}

Time Connection::ServiceOpen(Time now) {
  Time deadline = receiver_->Service(now);
  if (receiver_->is_broken()) {
    SendReset();
    End(Code::kProtocolError);
    return kNever;
  }
  deadline = std::min(deadline, sender_->Service(receiver_->has_receives(), now));
  if (sender_->is_in_vain()) {
    SendReset();
    End(Code::kDataLost);
    return kNever;
  }
  if (closer_.is_closing()) deadline = std::min(deadline, ServiceClose(now));
  return std::min(deadline, SilenceDeadline(now));
}

Time Connection::ServiceClose(Time now) {
  switch (closer_.Next({sender_->has_undelivered(), receiver_->has_receives(),
                        sender_->progress() + receiver_->progress(), sender_->paths().timeout()},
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
      Abort();
      break;
  }
  return closer_.deadline();
}

// The peer is dead if it says nothing while operations are open, or if it does not hear us.
Time Connection::SilenceDeadline(Time now) {
  // What is held back leaves time to take the buffers from the device.
  const Duration timeout = resources_.config.peer_timeout - resources_.config.peer_timeout / 128;
  if (last_heard_ == kNever) last_heard_ = now;
  if (state_ == State::kRejecting) return last_heard_ + timeout / kRejectLingerPart;
  if (state_ != State::kOpen) return last_heard_ + timeout;

  const bool is_waiting = sender_->has_undelivered() || receiver_->has_receives();
  waiting_since_ = is_waiting ? std::min(waiting_since_, now) : kNever;
  const Time since = std::min(std::max(waiting_since_, last_heard_), sender_->unanswered_since());
  return since == kNever ? kNever : since + timeout;
}

void Connection::SayClose(bool is_last) {
  IndexSet paths = IndexSet::Of(receiver_->reply_path());
  if (closer_.tries() > 1) paths = routes_->all();
  for (const uint32_t path : paths) {
    const wire::Close close{routes_->origin(path),
                            receiver_->delivered().wire(),
                            static_cast<uint8_t>(!receiver_->has_receives()),
                            static_cast<uint8_t>(closer_.has_heard()),
                            static_cast<uint8_t>(is_last),
                            static_cast<uint8_t>(sender_->has_undelivered())};
    routes_->Send(wire::Type::kClose, path, wire::BytesOf(close));
  }
}

void Connection::SendReset() {
  if (routes_ == nullptr) return;
  if (state_ == State::kRequested) {
    static_cast<void>(routes_->Open(IndexSet::Of(handshake_.asked_path() % routes_->size())));
  }
  for (const uint32_t path : routes_->all()) routes_->Send(wire::Type::kReset, path);
}

void Connection::End(Code code) {
  state_ = State::kEnding;
  end_code_ = code;
  const Code failure = code == Code::kOk ? Code::kCancelled : code;
  if (receiver_ != nullptr) receiver_->Cancel(failure);
  if (sender_ != nullptr) sender_->Cancel(std::nullopt, failure);
  while (!early_.empty()) Complete(early_.Pop(), failure, resources_.events);
}

void Connection::Announce(Operation& node, Event::Kind kind, Code code) {
  node.event = {.kind = kind, .connection = id_};
  Complete(&node, code, resources_.events);
}

}  // namespace mprud
