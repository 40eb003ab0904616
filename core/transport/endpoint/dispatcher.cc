#include "core/transport/endpoint/dispatcher.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "core/wire/sealed.h"

namespace mprud {
namespace {

constexpr size_t kBurst = 32;
constexpr int kBurstsInTurn = 8;
constexpr size_t kMostInRequest = 6;  // Datagrams. More are a stream, whose sender needs reports.

// Long segments take longer to copy than a NIC takes to bring them. A turn of many would hold back
// its report, and their sender would stand still meanwhile. So such a turn takes only a few,
// as long as the caller soon comes back for the rest.
constexpr size_t kBurstOfCopies = 6;
constexpr size_t kLongSegment = 1024;
constexpr int kBurstsToBeCopying = 8;
constexpr Duration kBetweenShortTurns = std::chrono::microseconds(10);

constexpr Duration kAnswerInterval = std::chrono::microseconds(250);
constexpr int kAnswerBurst = 8;

// Every request with a key needs a challenge, so strangers must not use those up.
constexpr Duration kChallengeInterval = std::chrono::microseconds(50);
constexpr int kChallengeBurst = 4096;

bool Pay(Time& paid_until, Duration interval, int burst, Time now) {
  if (paid_until >= now + burst * interval) return false;
  paid_until = std::max(paid_until, now) + interval;
  return true;
}

}  // namespace

Dispatcher::Polled Dispatcher::Poll(bool expects_request, Time now) {
  std::array<verbs::Completion, kBurst> burst;  // NOLINT(*-member-init): Poll() fills it.
  Polled polled;
  const uint64_t misplaced = resources_.counters.rare.Count("chunk_misplaced");
  if (now > std::exchange(next_short_turn_, kNever)) copying_ = 0;
  if (std::exchange(had_request_, false)) [[unlikely]] {
    polled.any = TakePostponed(now);
    Refill(now);
  }
  for (int i = 0; i < kBurstsInTurn; ++i) {
    const bool is_copying = copying_ >= kBurstsToBeCopying;
    const size_t most = is_copying ? kBurstOfCopies : kBurst;
    const size_t count = resources_.receive_completions->Poll(std::span(burst).first(most));
    if (expects_request && !polled.any && count > 0 && count < most && count <= kMostInRequest) {
      had_request_ = DispatchRequest(std::span(burst).first(count), now);
    } else {
      Dispatch(std::span(burst).first(count), now);
    }
    CountCopies(std::span(burst).first(count));
    resources_.copier.AwaitDue();
    if (had_request_) return {.any = true, .more = true, .is_request = true};
    Refill(now);
    polled = {.any = polled.any || count > 0, .more = count == most};
    if (is_copying) {
      if (polled.more) next_short_turn_ = now + kBetweenShortTurns;
      break;
    }

    // Until the sender hears of a misplaced chunk, it misplaces more.
    if (!polled.more || resources_.counters.rare.Count("chunk_misplaced") != misplaced) break;
  }
  return polled;
}

bool Dispatcher::TakePostponed(Time when) {
  if (!postponed_) return false;
  OnShared(*postponed_, when);
  postponed_.reset();
  return true;
}

inline void Dispatcher::Refill(Time now) {
  for (SharedQueue& queue : resources_.ports.shared_queues) queue.Refill(now);
}

// Chunks among them complete their messages late anyway. On a software device, a report costs more
// than the copies.
inline void Dispatcher::CountCopies(std::span<const verbs::Completion> completions) {
  if (completions.empty() || resources_.setting.device.batch_bytes > 0) return;
  size_t bytes = 0;
  for (const verbs::Completion& completion : completions) {
    if (!ReceiveId(completion.id).is_shared()) {
      copying_ = 0;
      return;
    }
    bytes += completion.length;
  }
  const int step = bytes >= kLongSegment * completions.size() ? 1 : -1;
  copying_ = std::clamp(copying_ + step, 0, 2 * kBurstsToBeCopying);
}

void Dispatcher::Dispatch(std::span<const verbs::Completion> completions, Time now) {
  while (!completions.empty()) {
    const verbs::Completion& first = completions.front();
    size_t handled = 1;
    if (ReceiveId(first.id).is_shared()) {
      OnShared(first, now);
    } else if (const Lease* lease = resources_.lanes.Find(first.id)) {
      const uint32_t index = lease->connection;
      handled = connections_.at(index)->OnLaneCompletions(lease->stream, completions, now);
      connections_.Wake(index);
    } else if (first.status == verbs::CompletionStatus::kOk) {
      ++resources_.counters.stale;
      resources_.counters.rare.Note("completion_outlived_lease");
    }
    completions = completions.subspan(handled);
  }
}

// As Dispatch(). Returns whether they were a request. There were no events before.
bool Dispatcher::DispatchRequest(std::span<const verbs::Completion> completions, Time now) {
  const auto has_filled_receive = [this, &events = resources_.operations.events] {
    return !events.empty() && events.front()->event.kind == Event::Kind::kReceived &&
           resources_.receiving.awaits_answer();
  };
  for (; !completions.empty(); completions = completions.subspan(1)) {
    const verbs::Completion& next = completions.front();
    const ReceiveId id(next.id);
    const std::optional<wire::Type> type =
        id.is_shared() ? resources_.ports.shared_queues[id.index()].Peek(next) : std::nullopt;
    if (type == wire::Type::kSegment || type == wire::Type::kBundle) {
      OnShared(next, now);
    } else if (type == wire::Type::kReport && completions.size() == 1 && has_filled_receive()) {
      postponed_ = next;
    } else {
      Dispatch(completions, now);
      return false;
    }
  }
  return has_filled_receive();
}

void Dispatcher::OnShared(const verbs::Completion& completion, Time now) {
  const std::optional<wire::Bytes> bytes =
      resources_.ports.shared_queues[ReceiveId(completion.id).index()].Take(completion);
  if (!bytes) return;
  wire::Bytes body = bytes->subspan(std::min<size_t>(bytes->size(), verbs::kGrhBytes));
  const std::optional<wire::Header> header = wire::Take<wire::Header>(body);
  if (!header || !completion.has_immediate) return OnUnreadable(completion, *bytes, now);
  const Datagram datagram{completion, bytes->first<verbs::kGrhBytes>(), *header, body};
  if (header->type == wire::Type::kConnect) return OnConnect(datagram, now);
  if (header->version != wire::kVersion && header->type != wire::Type::kReject) {
    return OnUnreadable(completion, *bytes, now);
  }
  const ConnectionId id{completion.immediate, header->token};
  if (IdleConnection* idle =
          header->type == wire::Type::kPing ? connections_.FindIdle(id) : nullptr) {
    if (const auto ping = wire::Take<wire::Ping>(body)) {
      idle->OnPing(resources_.connections, *ping, header->path, now);
    }
    return;
  }
  Connection* connection = connections_.Find(id);
  if (connection == nullptr || !connection->is_listening()) return OnStale(datagram, now);
  connection->OnDatagram(*header, body, datagram.grh.data(), now);
  connections_.Wake(completion.immediate);
}

void Dispatcher::OnUnreadable(const verbs::Completion& completion, wire::Bytes bytes, Time now) {
  if (resources_.ports.seals != nullptr && !completion.has_immediate) {
    return OnNotice(completion, bytes, now);
  }
  ++resources_.counters.malformed;
  if (resources_.ports.seals != nullptr || bytes.size() < verbs::kGrhBytes) return;
  if (const auto origin = wire::OriginOfHello(bytes.subspan(verbs::kGrhBytes))) {
    Answer({completion, bytes.first<verbs::kGrhBytes>(), {}, {}}, *origin, wire::Type::kReject,
           wire::BytesOf(wire::Reject{wire::Reject::Reason::kOtherKey}), now);
  }
}

void Dispatcher::OnNotice(const verbs::Completion& completion, wire::Bytes bytes, Time now) {
  using Notice = verbs::Seals::Notice;
  wire::Bytes body = bytes.subspan(verbs::kGrhBytes);
  const Notice notice = wire::Take<Notice>(body).value_or(Notice{});
  const bool is_challenge = notice.kind == Notice::Kind::kChallenge;
  if (notice.kind == Notice::Kind::kForged) ++resources_.counters.malformed;
  if (notice.kind != Notice::Kind::kForged && !is_challenge) ++resources_.counters.stale;
  std::optional<verbs::Route> route =
      notice.length > 0 ? RouteBack(completion, bytes) : std::nullopt;
  if (!route) return;

  Ports& ports = resources_.ports;
  if (!verbs::IsWildcard(notice.to)) {
    const std::vector<Contact>& own = ports.address.contacts;
    const auto from =
        std::ranges::find(own, notice.from, [](const Contact& one) { return one.address.gid; });
    if (from != own.end()) route = {from->port, from->address};
    route->destination = {notice.to, static_cast<uint16_t>(notice.to_lid)};
  }
  if (notice.is_urgent != 0) route->priority = verbs::kPriorities - 1;
  SendQueue& queue = notice.is_urgent != 0 ? ports.transmitter.lifeline(route->port)
                                           : ports.transmitter.queue(route->port, notice.path, 0);
  if (!queue.HasRoomForControl(notice.length) ||
      !(is_challenge ? Pay(challenges_paid_until_, kChallengeInterval, kChallengeBurst, now)
                     : Pay(answers_paid_until_, kAnswerInterval, kAnswerBurst, now))) {
    return;
  }
  route->flow_label = ports.DrawFlowLabel();
  auto handle = ports.device.CreateAddressHandle(*route);
  if (!handle.ok()) return;
  wire::Bytes answer = std::span(notice.answer).first(notice.length);
  const wire::Header front = wire::Take<wire::Header>(answer).value_or(wire::Header{});
  const Staged staged = StageDatagram(queue, {handle->get(), notice.shared_queue, notice.immediate},
                                      front, answer.size());
  wire::PutBytes(staged.body, answer);
  ports.transmitter.Retire(*std::move(handle));
}

// Only these quote our own token, which shows whose datagram it was and that the word is genuine.
void Dispatcher::OnRefused(const verbs::DeviceEvent& event, Time when) {
  using enum wire::Type;
  wire::Bytes quote =
      std::span(event.quote).first(std::min<size_t>(event.quote_length, event.quote.size()));
  const std::optional<wire::Header> header = wire::Take<wire::Header>(quote);
  const std::optional<wire::Origin> origin = wire::Take<wire::Origin>(quote);
  if (!header || !origin ||
      std::ranges::count(std::array{kConnect, kAccept, kProbe, kPing, kClose}, header->type) == 0) {
    return;
  }
  Connection* connection = connections_.Find({origin->index, origin->token});
  if (connection == nullptr) return;
  if (event.kind == verbs::DeviceEvent::Kind::kUnsent) {
    return connection->OnUnsent(header->path, event, when);
  }
  connection->OnRefused(header->path, event.destination, when);
  connections_.Wake(origin->index);
}

void Dispatcher::OnConnect(const Datagram& datagram, Time now) {
  wire::Bytes body = datagram.body;
  if (datagram.header.version != wire::kVersion) {
    ++resources_.counters.malformed;
    if (const std::optional<wire::Origin> origin = wire::Take<wire::Origin>(body)) {
      Answer(datagram, *origin, wire::Type::kReject,
             wire::BytesOf(wire::Reject{wire::Reject::Reason::kOtherVersion}), now);
    }
    return;
  }
  const std::optional<wire::Connect> connect = wire::Take<wire::Connect>(body);
  if (!connect || !wire::OfferAssembler::IsPlausible(*connect, body)) {
    ++resources_.counters.malformed;
    return;
  }
  const std::optional<Connection*> known = connections_.FindRequest(connect->nonce);
  if (!connections_.MayHear(known)) {
    ++resources_.counters.stale;
    return;
  }
  Connection* connection = known ? *known : connections_.Add(connect->nonce);
  if (connection == nullptr || !connection->is_listening()) {
    // The request is over, or there is no room for it.
    if (known) {
      ++resources_.counters.stale;
      resources_.counters.rare.Note("request_outlived_connection");
    }
    return Answer(datagram, connect->origin, wire::Type::kReject,
                  wire::BytesOf(wire::Reject{wire::Reject::Reason::kDeclined}), now);
  }
  if (verbs::Seals* seals = resources_.ports.seals; seals != nullptr && !known) {
    seals->Adopt(datagram.completion.immediate, connection->id().index, connection->id().token);
  }
  connection->OnConnect(*connect, body, datagram.header.path, datagram.grh.data(), now);
  connections_.ChargeForConnect(connection->id().index);
  connections_.Wake(connection->id().index);
}

void Dispatcher::OnStale(const Datagram& datagram, Time now) {
  ++resources_.counters.stale;
  wire::Bytes body = datagram.body;
  std::optional<wire::Origin> origin;
  if (datagram.header.type == wire::Type::kProbe || datagram.header.type == wire::Type::kPing) {
    origin = wire::Take<wire::Origin>(body);
  } else if (datagram.header.type == wire::Type::kClose) {
    const std::optional<wire::Close> close = wire::Take<wire::Close>(body);
    if (close && close->is_last == 0) origin = close->origin;
  } else if (datagram.header.type == wire::Type::kAccept) {
    if (const auto accept = wire::Take<wire::Accept>(body)) origin = accept->origin;
  }
  if (origin) Answer(datagram, *origin, wire::Type::kReset, {}, now);
}

// `bytes` begin with the GRH. The route has no flow label yet.
std::optional<verbs::Route> Dispatcher::RouteBack(const verbs::Completion& completion,
                                                  wire::Bytes bytes) const {
  const std::optional<verbs::Grh> grh = verbs::ParseGrh(bytes.first<verbs::kGrhBytes>());
  if (!grh) return std::nullopt;
  const uint32_t port = ReceiveId(completion.id).index();
  const std::vector<verbs::Address>& own = resources_.ports.device.info().ports[port].addresses;
  const auto source = std::ranges::find(own, grh->destination, &verbs::Address::gid);
  if (source == own.end()) return std::nullopt;
  return verbs::Route{port, *source, {grh->source, completion.source_lid}};
}

void Dispatcher::Answer(const Datagram& datagram, const wire::Origin& origin, wire::Type type,
                        wire::Bytes body, Time now) {
  std::optional<verbs::Route> route = RouteBack(datagram.completion, datagram.grh);
  if (!route) return;
  SendQueue& queue = resources_.ports.transmitter.queue(route->port, datagram.header.path, 0);
  if (!queue.HasRoomForControl(sizeof(wire::Header) + body.size()) ||
      !Pay(answers_paid_until_, kAnswerInterval, kAnswerBurst, now)) {
    return;
  }
  route->flow_label = resources_.ports.DrawFlowLabel();
  auto handle = resources_.ports.device.CreateAddressHandle(*route);
  if (!handle.ok()) return;
  if (verbs::Seals* seals = resources_.ports.seals) {
    // With a key, a stale datagram opens only while its connection is still ending.
    datagram.header.type == wire::Type::kConnect
        ? seals->BindToRequest(**handle, datagram.completion.immediate)
        : seals->Bind(**handle, datagram.completion.immediate, datagram.header.token);
  }
  resources_.counters.rare.Note("stranger_answered");
  const Staged staged =
      StageDatagram(queue, {handle->get(), origin.shared_queue, origin.index},
                    {type, wire::kVersion, datagram.header.path, {}, origin.token}, body.size());
  wire::PutBytes(staged.body, body);
  resources_.ports.transmitter.Retire(*std::move(handle));
}

}  // namespace mprud
