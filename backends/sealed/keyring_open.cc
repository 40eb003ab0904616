// The part of Keyring that judges what arrives. Nothing changes before a tag has been checked.

#include <algorithm>
#include <utility>

#include "backends/sealed/keyring.h"

namespace mprud::sealed {
namespace {

using Opened = Keyring::Opened;
using Notice = Keyring::Notice;

Opened Dropped(Notice::Kind why) { return {.notice = Notice{why}}; }

template <wire::Layout Front, wire::Layout... Rest>
Opened Answered(Notice notice, const Front& front, const Rest&... rest) {
  static_assert((sizeof(Front) + ... + sizeof(Rest)) <= sizeof(notice.answer));
  std::byte* end = wire::Put(notice.answer.data(), front);
  ((end = wire::Put(end, rest)), ...);
  notice.length = static_cast<uint8_t>(end - notice.answer.data());
  return {.notice = notice};
}

Opened Refuse(const wire::Origin& origin, wire::Reject::Reason reason) {
  return Answered({.kind = Notice::Kind::kStranger,
                   .shared_queue = origin.shared_queue,
                   .immediate = origin.index},
                  wire::Header{wire::Type::kReject, wire::kVersion, 0, {}, origin.token},
                  wire::Reject{reason});
}

// Makes a datagram for the session's connection, in place of the one that has arrived.
template <wire::Layout... Body>
Opened Tell(const Session& session, const Arrival& arrival, wire::Type type, const Body&... body) {
  std::byte* end =
      wire::Put(arrival.rest.data(), wire::Header{type, wire::kVersion, 0, {}, session.token});
  ((end = wire::Put(end, body)), ...);
  return {static_cast<uint32_t>(end - arrival.rest.data()), session.index};
}

// An arrival, cut in front of its trailer.
template <wire::Layout Trailer>
struct Cut {
  static std::optional<Cut> Of(const Arrival& arrival) {
    if (arrival.rest.size() < sizeof(Trailer)) return std::nullopt;
    wire::Bytes last = arrival.rest.last(sizeof(Trailer));
    return Cut{arrival.rest.first(arrival.rest.size() - last.size()),
               wire::Take<Trailer>(last).value_or(Trailer{})};
  }

  std::span<std::byte> body;
  Trailer trailer;
};

wire::Type TypeOf(wire::Bytes clear) {
  return wire::Take<wire::Header>(clear).value_or(wire::Header{}).type;
}

// A peer reaches only its own connection, and makes requests only with a Hello.
Opened Deliver(const Session& session, const Arrival& arrival, wire::Bytes clear) {
  if (arrival.envelope.immediate != session.index || TypeOf(clear) == wire::Type::kConnect) {
    return Dropped(Notice::Kind::kForged);
  }
  return {static_cast<uint32_t>(clear.size()), session.index};
}

}  // namespace

bool Keyring::OpenOnLane(Session& session, uint64_t least, const Arrival& arrival) {
  wire::Bytes front = arrival.front;
  const std::optional<wire::SealHeader> header = wire::Take<wire::SealHeader>(front);
  if (!header || session.in == nullptr || header->counter() < least ||
      !session.seen.IsFresh(header->counter()) ||
      !session.in->Open(*header, arrival.envelope, {}, arrival.rest)) {
    return false;
  }
  session.seen.Insert(header->counter());
  return true;
}

Opened Keyring::OpenShared(const Arrival& arrival) {
  wire::Bytes front = arrival.front;
  const std::optional<wire::SealHeader> header = wire::Take<wire::SealHeader>(front);
  if (!header || (header->marked_path & wire::SealHeader::kMark) == 0) return OnClear(arrival);
  switch (header->kind) {
    case wire::SealKind::kPlain:
    case wire::SealKind::kAsking:
      return OnOther(*header, arrival);
    case wire::SealKind::kHello:
      return OnHello(*header, arrival);
    case wire::SealKind::kWelcome:
      return OnWelcome(*header, arrival);
    case wire::SealKind::kChallenge:
      return OnChallenge(*header, arrival);
    case wire::SealKind::kUnknown:
      return OnUnknown(*header, arrival);
  }
  return Dropped(Notice::Kind::kForged);
}

// A request without a key, or the word that ours is wrong.
Opened Keyring::OnClear(const Arrival& arrival) const {
  wire::Bytes bytes = arrival.front;
  const wire::Header header = wire::Take<wire::Header>(bytes).value_or(wire::Header{});
  if (header.type == wire::Type::kConnect) {
    using enum wire::Reject::Reason;
    if (const auto origin = wire::Take<wire::Origin>(bytes)) {
      return Refuse(*origin, header.version == wire::kVersion ? kOtherKey : kOtherVersion);
    }
  }
  const std::optional<wire::Reject> reject = wire::Take<wire::Reject>(bytes);
  const Session* session = Find(by_id_, uint64_t{header.token} << 32 | arrival.envelope.immediate);
  if (header.type != wire::Type::kReject || !reject ||
      reject->reason != wire::Reject::Reason::kOtherKey || session == nullptr ||
      session->state != Session::State::kAsking) {
    return Dropped(Notice::Kind::kForged);
  }
  return Tell(*session, arrival, wire::Type::kReject, *reject);
}

Opened Keyring::OnHello(const wire::SealHeader& header, const Arrival& arrival) {
  const auto cut = Cut<wire::Hello>::Of(arrival);
  if (!cut || IdOf(cut->trailer.salt) != header.id) return Dropped(Notice::Kind::kForged);
  const wire::Hello& hello = cut->trailer;
  const Session* known = Find(by_peer_id_, header.id);
  if (known != nullptr &&
      (known->state != Session::State::kAnswering || !known->seen.IsFresh(header.counter()))) {
    return Dropped(Notice::Kind::kStale);
  }
  std::unique_ptr<Session::Opening> opening = known == nullptr ? MakeOpening(hello.salt) : nullptr;
  Direction& key = (known != nullptr ? known->opening : opening)->hello;
  if (!key.Open(header, arrival.envelope, wire::BytesOf(hello), cut->body)) {
    return Refuse({static_cast<uint32_t>(header.id), static_cast<uint32_t>(header.id >> 32),
                   hello.shared_queue},
                  wire::Reject::Reason::kOtherKey);
  }
  if (TypeOf(cut->body) != wire::Type::kConnect || !IsAsked(hello)) {
    return Dropped(Notice::Kind::kForged);
  }

  std::shared_ptr<Session> session;
  if (known != nullptr) {
    session = known->has_connection
                  ? by_index_[known->index]
                  : *std::ranges::find(requests_, known, &std::shared_ptr<Session>::get);
  } else if (cookies_.IsGood(hello.cookie, hello.salt)) {
    session = MakeSession();
    session->state = Session::State::kAnswering;
    session->is_listener = true;
    session->peer_id = header.id;
    session->peer_place = hello.place;
    session->opening = std::move(opening);
    session->in = MakeDirection(kFromClient, hello.salt, session->salt);
    session->out = MakeDirection(kFromListener, hello.salt, session->salt);
  } else {
    return Challenge(header, hello);
  }
  requests_.push_back(session);
  by_peer_id_[header.id] = session.get();
  session->seen.Insert(header.counter());
  return {static_cast<uint32_t>(cut->body.size()), static_cast<uint32_t>(requests_.size() - 1)};
}

Opened Keyring::Challenge(const wire::SealHeader& header, const wire::Hello& hello) {
  const wire::Cookie cookie = cookies_.Give(hello.salt);
  auto answer = wire::SealHeader::Of(wire::SealKind::kChallenge, 0, header.counter(), header.id);
  answer.tag = TagOfChallenge(hello.salt, header.counter(), cookie);
  return Answered(
      {.kind = Notice::Kind::kChallenge,
       .path = static_cast<uint8_t>(header.path()),
       .is_urgent = static_cast<uint8_t>(hello.is_urgent),
       .shared_queue = verbs::IsWildcard(hello.to) ? hello.shared_queue : hello.to_queue,
       .from = hello.from,
       .to = hello.to,
       .to_lid = hello.to_lid},
      answer, cookie);
}

// A challenge to a Hello that had our cookie means that the cookie is no longer good.
Opened Keyring::OnChallenge(const wire::SealHeader& header, const Arrival& arrival) {
  const auto cut = Cut<wire::Cookie>::Of(arrival);
  Session* session = Find(by_id_, header.id);
  if (session == nullptr || !session->is_connecting() ||
      header.counter() < session->opening->challenged_at) {
    return Dropped(Notice::Kind::kStale);
  }
  if (!cut ||
      !AreEqual(header.tag, TagOfChallenge(session->salt, header.counter(), cut->trailer))) {
    return Dropped(Notice::Kind::kForged);
  }
  session->state = Session::State::kChallenged;
  session->opening->cookie = cut->trailer;
  session->opening->challenged_at = session->sent;
  return Tell(*session, arrival, wire::Type::kReject,
              wire::Reject{wire::Reject::Reason::kAskAgain});
}

Opened Keyring::OnWelcome(const wire::SealHeader& header, const Arrival& arrival) {
  const auto cut = Cut<wire::Welcome>::Of(arrival);
  if (!cut) return Dropped(Notice::Kind::kForged);
  const wire::Welcome& welcome = cut->trailer;
  Session* session = Find(by_id_, header.id);
  if (session == nullptr) return SayUnknown(header, welcome.shared_queue);
  if (!session->seen.IsFresh(header.counter())) return Dropped(Notice::Kind::kStale);
  std::unique_ptr<Direction> first = session->is_connecting()
                                         ? MakeDirection(kFromListener, session->salt, welcome.salt)
                                         : nullptr;
  Direction& in = first != nullptr ? *first : *session->in;
  if (!in.Open(header, arrival.envelope, wire::BytesOf(welcome), cut->body)) {
    return Dropped(Notice::Kind::kForged);
  }
  if (first != nullptr) {
    session->out = MakeDirection(kFromClient, session->salt, welcome.salt);
    session->in = std::move(first);
    session->state = Session::State::kOpen;
    session->peer_id = IdOf(welcome.salt);
    session->peer_place = welcome.place;
    session->opening.reset();
    by_peer_id_.emplace(session->peer_id, session);
  }
  session->seen.Insert(header.counter());
  return Deliver(*session, arrival, cut->body);
}

Opened Keyring::OnOther(const wire::SealHeader& header, const Arrival& arrival) {
  const bool is_asking = header.kind == wire::SealKind::kAsking;
  const auto cut = Cut<uint32_t>::Of(arrival);
  if (!cut) return Dropped(Notice::Kind::kForged);
  Session* session = Find(by_id_, header.id);
  if (session == nullptr && is_asking) return SayUnknown(header, cut->trailer);
  if (session == nullptr || session->in == nullptr || !session->seen.IsFresh(header.counter())) {
    return Dropped(Notice::Kind::kStale);
  }
  const std::span<std::byte> body = is_asking ? cut->body : arrival.rest;
  if (!session->in->Open(header, arrival.envelope, arrival.rest.subspan(body.size()), body)) {
    return Dropped(Notice::Kind::kForged);
  }
  session->seen.Insert(header.counter());
  session->state = Session::State::kOpen;
  session->opening.reset();
  if (is_asking && TypeOf(body) == wire::Type::kPing) session->ShedIfIdle();
  return Deliver(*session, arrival, body);
}

// It says only what is true for good, and of this place alone. So it does no harm that anyone can
// have it said: it ends no connection that is still there.
Opened Keyring::SayUnknown(const wire::SealHeader& header, uint32_t shared_queue) {
  auto answer = wire::SealHeader::Of(wire::SealKind::kUnknown, 0, 0, header.id);
  answer.tag = TagOfUnknown(place_, header.id);
  return Answered({.kind = Notice::Kind::kStranger,
                   .path = static_cast<uint8_t>(header.path()),
                   .shared_queue = shared_queue},
                  answer);
}

Opened Keyring::OnUnknown(const wire::SealHeader& header, const Arrival& arrival) {
  const Session* session = Find(by_peer_id_, header.id);
  if (session == nullptr || !session->has_connection) return Dropped(Notice::Kind::kStale);
  if (!AreEqual(header.tag, TagOfUnknown(session->peer_place, header.id))) {
    return Dropped(Notice::Kind::kForged);
  }
  return Tell(*session, arrival, wire::Type::kReset);
}

}  // namespace mprud::sealed
