#include "frontends/libfabric/receiver.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "frontends/libfabric/info.h"

namespace mprud::fabric {
namespace {

constexpr uint32_t kTicksBeforeWidening = 2;
constexpr uint32_t kTicksBeforeTakingIn = 10;

constexpr uint8_t kOfferFlags = Header::kHeld | Header::kUnawaited;

bool IsOwedAtClose(const Message& offer) { return (offer.header.flags & kOfferFlags) != 0; }
bool IsHeldAndAwaited(const Message& offer) {
  return (offer.header.flags & kOfferFlags) == Header::kHeld;
}

uint64_t KindOf(const Header& header) {
  if ((header.flags & Header::kTagged) != 0) return FI_TAGGED;
  return (header.flags & Header::kCollective) != 0 ? FI_COLLECTIVE : FI_MSG;
}

Completion FailureOf(const Request& request, int error, int status = 0) {
  return {.entry = {.op_context = request.context, .flags = request.kind, .tag = request.tag},
          .error = error,
          .status = status};
}

size_t RoomOf(const Receive& receive) {
  return receive.request.buffer.length - (receive.tray != nullptr ? receive.tray->used : 0);
}

// A tray that is in use leaves a message that it would truncate to the next receive.
bool PassesOn(const Receive& receive, const Message& message) {
  return receive.tray != nullptr && receive.tray->used != 0 &&
         message.offer.length > RoomOf(receive);
}

// For one that has met a message.
bool TakesMore(const Receive& receive) {
  return receive.tray != nullptr && !receive.tray->last_word;
}

}  // namespace

int Receiver::Start(const Receive& receive) {
  const Request& request = receive.request;
  if (request.Has(FI_PEEK)) return Peek(receive);
  if (request.Has(FI_CLAIM)) return TakeClaimed(receive);
  if (request.Has(FI_DISCARD)) return -FI_EBADFLAGS;

  Matcher& matcher = MatcherFor(request.kind);
  if (matcher.messages.FindFor(receive) != matcher.messages.end()) {
    domain_.transport().FinishOrStop([&] {
      if (Gather(receive, matcher.messages)) matcher.receives.Add(receive);
    });
    return 0;
  }
  if (receives() >= kMaxOpen) {
    limit_met_.Complain(DescribeLimit("open receives"));
    return -FI_EAGAIN;
  }
  matcher.receives.Add(receive);
  return 0;
}

// Gives it the messages that it can take. True if it takes more.
bool Receiver::Gather(const Receive& receive, WaitingMessages& messages) {
  for (auto place = messages.FindFor(receive); place != messages.end();
       place = messages.FindFor(receive)) {
    if (PassesOn(receive, *place)) {
      Release(receive);
    } else {
      TakeKept(receive, messages.Take(place));
    }
    if (!TakesMore(receive)) return false;
  }
  return true;
}

int Receiver::Peek(const Receive& receive) {
  const Request& request = receive.request;
  if (request.Has(FI_CLAIM)) {
    if (request.Has(FI_DISCARD)) return -FI_EBADFLAGS;
    if (request.context == nullptr || claimed_.contains(request.context)) return -FI_EINVAL;
  }
  // A program that probes in a loop always finds its queue filled, and so would never poll.
  domain_.Progress(Program::kWaits);
  WaitingMessages& messages = MatcherFor(FI_TAGGED).messages;
  const auto place = messages.FindFor(receive);
  has_missed_ = place == messages.end();
  if (has_missed_) {
    reporter_.ReportUncounted(FailureOf(request, FI_ENOMSG));
    return 0;
  }
  domain_.transport().FinishOrStop([&] {
    if (request.Has(FI_DISCARD)) return TakeKept(receive, messages.Take(place));
    reporter_.ReportUncounted(Describe(request, *place));
    if (request.Has(FI_CLAIM)) claimed_.emplace(request.context, messages.Take(place));
  });
  return 0;
}

int Receiver::TakeClaimed(const Receive& receive) {
  const auto claimed = claimed_.extract(receive.request.context);
  if (claimed.empty()) return -FI_EINVAL;
  domain_.transport().FinishOrStop([&] { TakeKept(receive, claimed.mapped()); });
  return 0;
}

void Receiver::TakeKept(const Receive& receive, const Message& message) {
  Meet(receive, message, message.copy);
  creditor_.Release(message);
}

bool Receiver::Cancel(void* context) {
  for (Matcher* matcher : {&MatcherFor(FI_TAGGED), &MatcherFor(FI_MSG)}) {
    const Receive* receive = matcher->receives.FindWith(context);
    if (receive == nullptr) continue;
    domain_.transport().FinishOrStop([&] { Fail(matcher->receives.Take(*receive), FI_ECANCELED); });
    return true;
  }
  return false;
}

bool Receiver::OnFirstPart(Link& link, const Header& header, std::span<const std::byte> part) {
  const size_t length = part.size() + header.rest;
  if (link.in.arrival || length > kMaxInParts) return false;
  link.in.arrival = {.header = header, .length = length};
  Message message = {.header = header, .connection = link.connection, .from = link.peer};
  message.offer.length = length;
  if (Deliver(MatcherFor(KindOf(header)).receives, message, part)) {
    // None of it will be kept. Credit that is renewed now leaves with the acknowledgement.
    link.in.owed += CostOf(length);
    if (link.in.owed > kCreditBytes) return false;
    creditor_.Renew(link);
  } else {
    link.in.arrival->bytes.reserve(length);
  }
  return OnPart(link, part);
}

bool Receiver::OnPart(Link& link, std::span<const std::byte> part) {
  std::optional<Arrival>& arrival = link.in.arrival;
  if (!arrival || part.size() > arrival->length - arrival->arrived) return false;
  if (!arrival->landing) {
    arrival->bytes.insert(arrival->bytes.end(), part.begin(), part.end());
  } else if (const Buffer& to = arrival->landing->buffer; arrival->arrived < to.length) {
    to.Write(arrival->arrived, part.first(std::min(part.size(), to.length - arrival->arrived)));
  }
  arrival->arrived += part.size();
  if (arrival->arrived < arrival->length) return true;
  const Arrival whole = *std::exchange(arrival, std::nullopt);
  if (!whole.landing) return OnMessage(link, whole.header, whole.bytes);
  reporter_.Land(*whole.landing);
  Confirm(link, whole.header);
  return true;
}

bool Receiver::OnMessage(Link& link, const Header& header, std::span<const std::byte> body) {
  if (link.in.arrival) return false;
  Message message = {.header = header, .connection = link.connection, .from = link.peer};
  message.offer.length = body.size();
  if (message.is_offer()) {
    if (body.size() != sizeof message.offer) return false;
    std::memcpy(&message.offer, body.data(), body.size());
    body = {};
  }
  link.in.owed += CostOf(body.size());
  if (link.in.owed > kCreditBytes || message.offer.length > kMaxMessage) return false;

  Matcher& matcher = MatcherFor(KindOf(header));
  if (!Deliver(matcher.receives, message, body)) {
    message.copy.assign(body.begin(), body.end());
    Keep(link, matcher.messages, std::move(message));
  }
  Confirm(link, header);
  creditor_.Renew(link);
  return true;
}

void Receiver::Confirm(Link& link, const Header& header) {
  if ((header.flags & Header::kConfirm) != 0) links_.Tell(link, {.type = Header::Type::kDelivered});
}

// False if no receive takes it.
bool Receiver::Deliver(WaitingReceives& receives, const Message& message,
                       std::span<const std::byte> bytes) {
  while (const Receive* receive = receives.FindFor(message)) {
    if (PassesOn(*receive, message)) {
      Release(receives.Take(*receive));
      continue;
    }
    if (receive->tray == nullptr) {
      Meet(receives.Take(*receive), message, bytes);
    } else {
      Meet(*receive, message, bytes);
      if (!TakesMore(*receive)) receives.Take(*receive);
    }
    return true;
  }
  return false;
}

void Receiver::Keep(Link& link, WaitingMessages& messages, Message message) {
  Message& kept = messages.Add(std::move(message));
  creditor_.Keep(link, kept);
  if (!kept.is_offer()) return;
  if (IsHeldAndAwaited(kept)) link.in.has_awaited_offers = true;
  if (link.is_leaving && IsOwedAtClose(kept)) TakeIn(link, kept);
}

void Receiver::Meet(const Receive& receive, const Message& message,
                    std::span<const std::byte> bytes) {
  Landing landing = Place(receive, message);
  if (!message.is_offer() && bytes.size() < message.offer.length) {
    links_.Find(message.connection)->in.arrival->landing = std::move(landing);
  } else if (!message.is_offer()) {
    landing.buffer.Write(0, bytes.first(landing.buffer.length));
    reporter_.Land(landing);
  } else if (message.stash == nullptr) {
    fetcher_.Add(*links_.Find(message.connection), {message.offer, std::move(landing)});
  } else if (message.stash->status) {
    reporter_.Land(landing, *message.stash);
  } else {
    message.stash->taker = std::move(landing);
  }
}

Landing Receiver::Place(const Receive& receive, const Message& message) {
  const Request& request = receive.request;
  Landing landing = {.completion = Describe(request, message), .tray = receive.tray};
  if (request.Has(FI_DISCARD)) return landing;
  const size_t room = RoomOf(receive);
  const size_t length = std::min<size_t>(message.offer.length, room);
  landing.buffer = {static_cast<std::byte*>(request.buffer.data) + (request.buffer.length - room),
                    length, request.buffer.descriptor, request.buffer.is_gpus};
  Completion& completion = landing.completion;
  completion.entry.buf = landing.buffer.data;
  completion.entry.len = length;
  completion.overflow = message.offer.length - length;
  if (completion.overflow != 0) completion.error = FI_ETRUNC;
  if (Tray* tray = receive.tray.get()) {
    completion.is_unasked = true;
    tray->used += length;
    ++tray->landing;
    if (room - length < std::max<size_t>(tray->least, 1)) Release(receive);
  }
  return landing;
}

bool Receiver::OnNotified(Link& link, const mprud_event& event) {
  if (++link.in.notices_owed > kCreditNotices) return false;
  Completion completion = {.entry = {.flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
                                     .len = event.length,
                                     .data = event.value},
                           .is_unasked = true};
  if (addresses_ != nullptr) completion.source = addresses_->AddressOf(link.peer);
  reporter_.Report(completion);
  creditor_.Renew(link);
  return true;
}

template <typename Visit>
void Receiver::VisitOpenOffers(const Link& link, const Visit& visit) {
  if (link.in.kept_offers == 0) return;
  const auto look_at = [&](Message& message) {
    const bool is_open = message.is_offer() && message.stash == nullptr;
    if (is_open && message.connection == link.connection) visit(message);
  };
  for (auto& [context, message] : claimed_) look_at(message);
  for (Matcher& matcher : matchers_) std::ranges::for_each(matcher.messages, look_at);
}

// Fetches an open offer into memory of our own.
void Receiver::TakeIn(Link& link, Message& message) {
  message.stash = std::make_shared<Stash>();
  creditor_.Enlarge(link, message, message.offer.length);
  fetcher_.Add(link, {.offer = message.offer, .stash = message.stash});
}

void Receiver::OnLeaving(Link& link) {
  link.is_leaving = true;
  VisitOpenOffers(link, [&](Message& offer) {
    if (IsOwedAtClose(offer)) TakeIn(link, offer);
  });
  creditor_.Renew(link);
}

void Receiver::Relieve() {
  for (auto& [connection, link] : links_.all()) {
    if (link.in.kept_messages == 0) continue;
    if (++link.in.idle_ticks >= kTicksBeforeWidening) creditor_.Widen(link);
    if (link.in.idle_ticks >= kTicksBeforeTakingIn && creditor_.may_stretch()) TakeInAwaited(link);
  }
}

void Receiver::TakeInAwaited(Link& link) {
  if (!std::exchange(link.in.has_awaited_offers, false)) return;
  VisitOpenOffers(link, [&](Message& offer) {
    if (!IsHeldAndAwaited(offer)) return;
    TakeIn(link, offer);
    creditor_.Stretch();
  });
  creditor_.Renew(link);
}

void Receiver::FailLandings(Link& link, int status) {
  const std::optional<Arrival> cut = std::exchange(link.in.arrival, std::nullopt);
  if (cut && cut->landing) reporter_.Land(*cut->landing, status);
  fetcher_.OnClosed(link, status);
}

void Receiver::OnClosed(Link& link, int status) {
  FailLandings(link, status);
  std::shared_ptr<Stash> lost;
  VisitOpenOffers(link, [&](Message& message) {
    if (lost == nullptr) lost = std::make_shared<Stash>(Stash{.status = status});
    message.stash = lost;
  });
}

void Receiver::FailReceives(const Peer& peer, int error, int status) {
  for (Matcher& matcher : matchers_) {
    while (const Receive* receive = matcher.receives.FindFrom(peer)) {
      Fail(matcher.receives.Take(*receive), error, status);
    }
  }
}

bool Receiver::Awaits(const Peer& peer) const {
  return std::ranges::any_of(matchers_, [&](const Matcher& matcher) {
    return matcher.receives.FindFrom(peer) != nullptr;
  });
}

std::vector<Peer> Receiver::ListAwaited() const {
  std::vector<Peer> peers;
  for (const Matcher& matcher : matchers_) {
    for (Peer& peer : matcher.receives.ListPeers()) peers.push_back(std::move(peer));
  }
  return peers;
}

Completion Receiver::Describe(const Request& request, const Message& message) const {
  Completion completion = {.entry = {.op_context = request.context,
                                     .flags = request.kind,
                                     .len = message.offer.length,
                                     .data = message.header.data,
                                     .tag = message.header.tag},
                           .wanted = request.Has(FI_COMPLETION)};
  if ((message.header.flags & Header::kHasData) != 0) completion.entry.flags |= FI_REMOTE_CQ_DATA;
  if (addresses_ != nullptr) completion.source = addresses_->AddressOf(message.from);
  return completion;
}

void Receiver::Release(const Receive& receive) {
  reporter_.Close(*receive.tray, {.entry = {.op_context = receive.request.context}});
}

void Receiver::Fail(const Receive& receive, int error, int status) {
  const Completion failure = FailureOf(receive.request, error, status);
  if (receive.tray != nullptr) return reporter_.Close(*receive.tray, failure);
  reporter_.Report(failure);
}

}  // namespace mprud::fabric
