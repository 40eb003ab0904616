#include "core/transport/endpoint/dispatcher.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <utility>
#include <vector>

namespace mprud {
namespace {

constexpr size_t kBurst = 32;
constexpr int kBurstsInTurn = 8;

constexpr Duration kAnswerInterval = std::chrono::microseconds(250);
constexpr int kAnswerBurst = 8;

}  // namespace

Dispatcher::Polled Dispatcher::Poll(Time now) {
  std::array<verbs::Completion, kBurst> burst;  // NOLINT(*-member-init): Poll() fills it.
  Polled polled;
  const uint64_t misplaced = resources_.counters.rare.Count("chunk_misplaced");
  for (int i = 0; i < kBurstsInTurn; ++i) {
    const size_t count = resources_.receive_completions->Poll(burst);
    Dispatch(std::span(burst).first(count), now);
    resources_.copier.AwaitDue();
    for (SharedQueue& queue : resources_.ports.shared_queues) queue.Refill(now);
    polled = {.any = polled.any || count > 0, .more = count == kBurst};

    // Until the sender hears of a misplaced chunk, it misplaces more.
    if (!polled.more || resources_.counters.rare.Count("chunk_misplaced") != misplaced) break;
  }
  return polled;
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

void Dispatcher::OnShared(const verbs::Completion& completion, Time now) {
  const std::optional<wire::Bytes> bytes =
      resources_.ports.shared_queues[ReceiveId(completion.id).index()].Take(completion);
  if (!bytes) return;
  wire::Bytes body = bytes->subspan(std::min<size_t>(bytes->size(), verbs::kGrhBytes));
  const std::optional<wire::Header> header = wire::Take<wire::Header>(body);
  if (!header || !completion.has_immediate) {
    ++resources_.counters.malformed;
    return;
  }
  const Datagram datagram{completion, bytes->first<verbs::kGrhBytes>(), *header, body};
  if (header->type == wire::Type::kConnect) return OnConnect(datagram, now);
  if (header->version != wire::kVersion && header->type != wire::Type::kReject) {
    ++resources_.counters.malformed;
    return;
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

void Dispatcher::Answer(const Datagram& datagram, const wire::Origin& origin, wire::Type type,
                        wire::Bytes body, Time now) {
  const std::optional<verbs::Grh> grh = verbs::ParseGrh(datagram.grh);
  const Time paid_until = std::max(answers_paid_until_, now);
  if (!grh || paid_until >= now + kAnswerBurst * kAnswerInterval) return;
  const uint32_t port = ReceiveId(datagram.completion.id).index();
  const std::vector<verbs::Address>& own = resources_.ports.device.info().ports[port].addresses;
  const auto source = std::ranges::find(own, grh->destination, &verbs::Address::gid);
  SendQueue& queue = resources_.ports.transmitter.queue(port, datagram.header.path, 0);
  if (source == own.end() || !queue.HasRoomForControl(sizeof(wire::Header) + body.size())) return;

  answers_paid_until_ = paid_until + kAnswerInterval;
  auto handle =
      resources_.ports.device.CreateAddressHandle({port,
                                                   *source,
                                                   {grh->source, datagram.completion.source_lid},
                                                   resources_.ports.DrawFlowLabel()});
  if (!handle.ok()) return;
  resources_.counters.rare.Note("stranger_answered");
  const Staged staged =
      StageDatagram(queue, {handle->get(), origin.shared_queue, origin.index},
                    {type, wire::kVersion, datagram.header.path, {}, origin.token}, body.size());
  std::ranges::copy(body, staged.body);
  resources_.ports.transmitter.Retire(*std::move(handle));
}

}  // namespace mprud
