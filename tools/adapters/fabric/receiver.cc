#include "tools/adapters/fabric/receiver.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tools/adapters/fabric/info.h"

namespace mprud::fabric {

int Receiver::Start(const Receive& receive) {
  const Request& request = receive.request;
  if (request.Has(FI_PEEK)) return Peek(receive);
  if (request.Has(FI_CLAIM)) return TakeClaimed(request);
  if (request.Has(FI_DISCARD)) return -FI_EBADFLAGS;

  Matcher& matcher = MatcherFor((request.kind & FI_TAGGED) != 0);
  if (const std::optional<Message> message = matcher.TakeMessage(receive)) {
    TakeKept(request, *message);
    return 0;
  }
  if (untagged_.receives() + tagged_.receives() == kQueueSize) return -FI_EAGAIN;
  matcher.Add(receive);
  return 0;
}

int Receiver::Peek(const Receive& receive) {
  const Request& request = receive.request;
  if (request.Has(FI_CLAIM)) {
    if (request.Has(FI_DISCARD)) return -FI_EBADFLAGS;
    if (request.context == nullptr || claimed_.contains(request.context)) return -FI_EINVAL;
  }
  // A program that probes in a loop always finds its queue filled, and so would never poll.
  domain_.Progress();
  const Message* message = tagged_.FindMessage(receive);
  if (message == nullptr) {
    Fail(request, FI_ENOMSG);
  } else if (request.Has(FI_DISCARD)) {
    TakeKept(request, *tagged_.TakeMessage(receive));
  } else {
    domain_.transport().FinishOrStop([&] {
      Report(Describe(request, *message));
      if (request.Has(FI_CLAIM)) claimed_.emplace(request.context, *tagged_.TakeMessage(receive));
    });
  }
  return 0;
}

int Receiver::TakeClaimed(const Request& request) {
  const auto claimed = claimed_.extract(request.context);
  if (claimed.empty()) return -FI_EINVAL;
  TakeKept(request, claimed.mapped());
  return 0;
}

void Receiver::TakeKept(const Request& request, const Message& message) {
  domain_.transport().FinishOrStop([&] {
    Meet(request, message, message.copy);
    if (message.is_offer()) return;
    kept_bytes_ -= CostOf(message.copy.size());
    if (Link* link = links_.Find(message.connection)) {
      link->kept -= CostOf(message.copy.size());
      RenewCredit(*link);
    }
  });
}

bool Receiver::Cancel(void* context) {
  const auto has_context = [&](const Receive& receive) {
    return receive.request.context == context;
  };
  std::optional<Receive> receive = tagged_.TakeReceive(has_context);
  if (!receive) receive = untagged_.TakeReceive(has_context);
  if (receive) domain_.transport().FinishOrStop([&] { Fail(receive->request, FI_ECANCELED); });
  return receive.has_value();
}

bool Receiver::OnMessage(Link& link, const Header& header, std::span<const std::byte> body) {
  Message message = {.header = header, .connection = link.connection, .from = link.peer};
  if (message.is_offer()) {
    if (body.size() != sizeof message.offer) return false;
    std::memcpy(&message.offer, body.data(), body.size());
  } else {
    message.offer.length = body.size();
    link.owed += CostOf(body.size());
    if (link.owed > kCreditBytes) return false;
  }

  Matcher& matcher = MatcherFor((header.flags & Header::kTagged) != 0);
  const auto fits = [&](const Receive& receive) { return receive.Fits(message); };
  if (const std::optional<Receive> receive = matcher.TakeReceive(fits)) {
    Meet(receive->request, message, body);
  } else {
    if (!message.is_offer()) {
      message.copy.assign(body.begin(), body.end());
      kept_bytes_ += CostOf(body.size());
      link.kept += CostOf(body.size());
    }
    matcher.Add(std::move(message));
  }
  RenewCredit(link);
  return true;
}

void Receiver::RenewCredit(Link& link) {
  if (link.owed < kCreditBytes / 2) return;
  const bool is_flooding = kept_bytes_ > budget_bytes_ && link.kept > kCreditBytes / 2;
  if (!is_flooding) {
    links_.Tell(link, {.type = Header::Type::kCredit, .data = std::exchange(link.owed, 0)});
  } else if (!link.is_holding) {
    links_.Tell(link, {.type = Header::Type::kHold});
  }
  link.is_holding = is_flooding;
}

void Receiver::Meet(const Request& request, const Message& message,
                    std::span<const std::byte> bytes) {
  Completion completion = Describe(request, message);
  size_t length = 0;
  if (!request.Has(FI_DISCARD)) {
    length = std::min<size_t>(message.offer.length, request.buffer.length);
    completion.entry.len = length;
    completion.entry.buf = request.buffer.data;
    completion.overflow = message.offer.length - length;
    if (completion.overflow != 0) completion.error = FI_ETRUNC;
  }
  if (!message.is_offer()) {
    std::ranges::copy(bytes.first(length), static_cast<std::byte*>(request.buffer.data));
  } else if (length != 0) {
    return Fetch(request, message, completion);
  } else {
    Conclude(message.connection, message.offer.ticket, 0);
  }
  Report(completion);
}

void Receiver::Fetch(const Request& request, const Message& message, Completion completion) {
  Job& job = *domain_.transport().NewJob(owner_, message.connection);
  const Buffer part = {request.buffer.data, completion.entry.len, request.buffer.descriptor};
  if (const int error = domain_.regions().Lend(part, true, job); error != 0) {
    domain_.transport().Release(job);
    completion.error = -error;
    Conclude(message.connection, message.offer.ticket, FI_EREMOTEIO);
    return Report(completion);
  }
  job.purpose = Job::Purpose::kFetch;
  job.completion = completion;
  job.ticket = message.offer.ticket;
  job.operation.kind = MPRUD_READ;
  job.operation.key = message.offer.key;
  links_.Post(job);
}

void Receiver::OnFetched(const Job& job, int status) {
  Completion completion = job.completion;
  if (status != MPRUD_OK) {
    completion.error = ErrorOf(status);
    completion.status = status;
  }
  Conclude(job.operation.connection, job.ticket, status == MPRUD_OK ? 0 : FI_EREMOTEIO);
  Report(completion);
}

void Receiver::Conclude(mprud_connection connection, uint64_t ticket, int error) {
  const Link* link = links_.Find(connection);
  if (link == nullptr) return;
  links_.Tell(*link,
              {.type = Header::Type::kTaken, .tag = ticket, .data = static_cast<uint64_t>(error)});
}

void Receiver::OnNotified(const Link& link, const mprud_event& event) {
  Completion completion = {.entry = {.flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
                                     .len = event.length,
                                     .data = event.value}};
  if (addresses_ != nullptr) completion.source = addresses_->AddressOf(link.peer);
  Report(completion);
}

void Receiver::OnFailed(const Peer& peer, int status) {
  const auto is_lost = [&](const Receive& receive) {
    return peer == nullptr || receive.from == peer;
  };
  for (Matcher* matcher : {&untagged_, &tagged_}) {
    while (const std::optional<Receive> receive = matcher->TakeReceive(is_lost)) {
      Fail(receive->request, ErrorOf(status), status);
    }
  }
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

void Receiver::Fail(const Request& request, int error, int status) {
  Report({.entry = {.op_context = request.context, .flags = request.kind, .tag = request.tag},
          .error = error,
          .status = status});
}

void Receiver::Report(const Completion& completion) {
  if (queue_ != nullptr) queue_->Add(completion);
}

}  // namespace mprud::fabric
