#include "backends/sealed/keyring.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "backends/udp/numbers.h"
#include "core/base/random.h"

namespace mprud::sealed {
namespace {

using wire::BytesOf;
using wire::SealHeader;
using wire::SealKind;
using State = Session::State;

constexpr std::string_view kExtractionSalt = "mprud datagrams 1";

// After so many, every other Hello asks for its challenge over another path.
constexpr uint64_t kHellosAnsweredDirectly = 8;

template <typename Bits>
Bits Draw(const Options& options) {
  Bits bits{};
  for (size_t at = 0; at < bits.size(); at += sizeof(uint64_t)) {
    const uint64_t word = options.random();
    std::memcpy(&bits[at], &word, sizeof(word));
  }
  return bits;
}

bool IsAsking(wire::Type type) {
  return type == wire::Type::kProbe || type == wire::Type::kPing || type == wire::Type::kClose;
}

}  // namespace

Keyring::Keyring(const Options& options, const verbs::DeviceInfo& info)
    : options_(options),
      info_(info),
      master_(hkdf_.Extract(BytesOfText(kExtractionSalt), BytesOfText(options.key))),
      cookies_(hkdf_, Draw<Key>(options)),
      shared_queues_(info.ports.size()) {}

void Keyring::OnSharedQueue(uint32_t port, uint32_t number) {
  shared_queues_[port] = number;
  place_ = hkdf_.Tag(master_, "host", {BytesOfText(options_.host)});
  for (size_t one = 0; one < shared_queues_.size(); ++one) {
    for (const verbs::Address& address : info_.ports[one].addresses) {
      place_ = hkdf_.Tag(master_, "place",
                         {BytesOf(place_), BytesOf(address), BytesOf(shared_queues_[one])});
    }
  }
}

Session* Keyring::Find(const Sessions& sessions, uint64_t id) {
  const auto found = sessions.find(id);
  return found != sessions.end() ? found->second : nullptr;
}

std::shared_ptr<Session> Keyring::MakeSession() {
  auto session = std::make_shared<Session>();
  session->salt = Draw<wire::Block>(options_);
  return session;
}

void Keyring::Attach(const std::shared_ptr<Session>& session, uint32_t index, uint32_t token) {
  if (index >= by_index_.size()) by_index_.resize(index + 1);
  by_index_[index] = session;
  by_id_[session->id()] = session.get();
  session->has_connection = true;
  session->index = index;
  session->token = token;
}

void Keyring::Adopt(uint32_t ticket, uint32_t index, uint32_t token) {
  // Only a peer that breaks the protocol makes two requests with one salt. The second gets keys
  // that nobody else has.
  const std::shared_ptr<Session>& session = OfRequest(ticket);
  if (!session->has_connection) Attach(session, index, token);
}

const std::shared_ptr<Session>& Keyring::FindOrBegin(uint32_t index, uint32_t token) {
  if (index >= by_index_.size() || by_index_[index] == nullptr) {
    const std::shared_ptr<Session> session = MakeSession();
    session->opening = MakeOpening(session->salt);
    Attach(session, index, token);
  }
  return by_index_[index];
}

void Keyring::End(uint32_t index) {
  if (index >= by_index_.size() || by_index_[index] == nullptr) return;
  Forget(*std::exchange(by_index_[index], nullptr));
}

void Keyring::Forget(Session& session) {
  by_id_.erase(session.id());
  if (Find(by_peer_id_, session.peer_id) != &session) return;
  by_peer_id_.erase(session.peer_id);
  if (session.is_listener) cookies_.Spend(session.peer_id);
}

void Keyring::DropUnadopted() {
  for (const std::shared_ptr<Session>& session : requests_) {
    if (!session->has_connection) Forget(*session);
  }
  requests_.clear();
}

std::unique_ptr<Session::Opening> Keyring::MakeOpening(const wire::Block& client) {
  // NOLINTNEXTLINE(modernize-make-unique): a Direction cannot be moved.
  return std::unique_ptr<Session::Opening>(new Session::Opening{
      {hkdf_, hkdf_.Expand(master_, "hello", {BytesOf(client)}), options_.key_bits}});
}

std::unique_ptr<Direction> Keyring::MakeDirection(std::string_view label, const wire::Block& client,
                                                  const wire::Block& listener) {
  return std::make_unique<Direction>(
      hkdf_, hkdf_.Expand(master_, label, {BytesOf(client), BytesOf(listener)}), options_.key_bits);
}

wire::Block Keyring::TagOfChallenge(const wire::Block& salt, uint64_t counter,
                                    const wire::Cookie& cookie) {
  return hkdf_.Tag(master_, "challenge", {BytesOf(salt), BytesOf(counter), BytesOf(cookie)});
}

wire::Block Keyring::TagOfUnknown(const wire::Block& place, uint64_t id) {
  return hkdf_.Tag(master_, "unknown", {BytesOf(place), BytesOf(id)});
}

wire::Hello Keyring::HelloOf(const Session& session, const Way& way) const {
  const verbs::Route& route = way.route;
  wire::Hello hello{.cookie = session.opening->cookie,
                    .salt = session.salt,
                    .place = place_,
                    .asked = route.destination.gid,
                    .asked_lid = route.destination.lid,
                    .asked_queue = way.queue_pair,
                    .is_urgent = route.priority > 0 ? 1U : 0U,
                    .shared_queue = shared_queues_[route.port]};
  const std::vector<verbs::Route>& routes = session.opening->routes;
  const uint64_t dice = Mix(session.sent);
  if (session.sent >= kHellosAnsweredDirectly && dice % 2 == 0) {
    const verbs::Route& back = routes[dice / 2 % routes.size()];
    hello.from = back.destination.gid;
    hello.to = back.source.gid;
    hello.to_queue = shared_queues_[back.port];
    hello.to_lid = back.source.lid;
  }
  return hello;
}

bool Keyring::IsAsked(const wire::Hello& hello) const {
  const auto is_named = [&](const verbs::Address& own) {
    return own.lid == hello.asked_lid &&
           (own.gid == hello.asked || verbs::IsWildcard(own.gid) || verbs::IsWildcard(hello.asked));
  };
  // Over UDP the address is enough. No NIC gives that number to a program.
  const bool asks_any = hello.asked_queue == udp::kFirstReceiver;
  for (size_t port = 0; port < shared_queues_.size(); ++port) {
    if ((asks_any || shared_queues_[port] == hello.asked_queue) &&
        std::ranges::any_of(info_.ports[port].addresses, is_named)) {
      return true;
    }
  }
  return false;
}

size_t Keyring::Seal(Session& session, const Way& way, const Envelope& envelope, wire::Bytes clear,
                     std::byte* out) {
  const uint32_t shared_queue = shared_queues_[way.route.port];
  std::byte* const body = out + wire::kSealBytes;
  std::byte* const trailer = body + clear.size();
  std::byte* end = trailer;
  Direction* direction = session.out.get();
  SealHeader header = SealHeader::Of(SealKind::kPlain, 0, session.sent, session.peer_id);
  if (envelope.q_key == wire::kSharedQKey) {
    wire::Bytes front = clear;
    const wire::Header inner = wire::Take<wire::Header>(front).value_or(wire::Header{});
    header.marked_path |= inner.path;
    if (inner.type == wire::Type::kConnect && session.is_connecting()) {
      header.kind = SealKind::kHello;
      header.id = session.id();
      direction = &session.opening->hello;
      end = wire::Put(trailer, HelloOf(session, way));
    } else if (session.state == State::kAnswering) {
      header.kind = SealKind::kWelcome;
      end = wire::Put(trailer, wire::Welcome{session.salt, place_, shared_queue});
    } else if (IsAsking(inner.type)) {
      header.kind = SealKind::kAsking;
      end = wire::Put(trailer, shared_queue);
    }
  }
  if (direction == nullptr || session.sent == SealHeader::kCounters) return 0;
  ++session.sent;
  direction->Seal(header, envelope, {trailer, end}, clear, body);
  wire::Put(out, header);
  return end - out;
}

// Anyone who sees a datagram can forge the word that its port is closed. So that counts only for a
// request that no listener has answered. That this host would not send is its own word.
bool Keyring::Translate(verbs::DeviceEvent& event) const {
  using enum verbs::DeviceEvent::Kind;
  if (event.kind != kRefused && event.kind != kUnsent) return true;
  wire::Bytes quote =
      std::span(event.quote).first(std::min<size_t>(event.quote_length, event.quote.size()));
  const std::optional<SealHeader> header = wire::Take<SealHeader>(quote);
  if (!header || header->kind == SealKind::kPlain) return false;
  const Session* session =
      Find(header->kind == SealKind::kHello ? by_id_ : by_peer_id_, header->id);
  if (session == nullptr || (event.kind == kRefused && session->state != State::kAsking)) {
    return false;
  }
  const wire::Header clear{wire::Type::kProbe, wire::kVersion,
                           static_cast<uint8_t>(header->path())};
  wire::Put(wire::Put(event.quote.data(), clear), wire::Origin{session->index, session->token});
  return true;
}

}  // namespace mprud::sealed
