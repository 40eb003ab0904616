#include "frontends/libfabric/sender.h"

#include <algorithm>
#include <list>
#include <new>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "frontends/libfabric/info.h"

namespace mprud::fabric {
namespace {

Header HeaderOf(Header::Type type, const Request& request) {
  Header header = {.type = type, .tag = request.tag};
  if ((request.kind & FI_TAGGED) != 0) header.flags |= Header::kTagged;
  if ((request.kind & FI_COLLECTIVE) != 0) header.flags |= Header::kCollective;
  if (request.Has(FI_REMOTE_CQ_DATA)) {
    header.flags |= Header::kHasData;
    header.data = request.data;
  }
  return header;
}

Completion CompletionOf(const Request& request) {
  return {.entry = {.op_context = request.context, .flags = request.kind},
          .wanted = request.Has(FI_COMPLETION)};
}

bool NeedsReceive(const Request& request) {
  return request.buffer.length > kMaxWhole || request.Has(FI_MATCH_COMPLETE);
}

bool IsOffered(const Request& request, const Link& link) {
  return NeedsReceive(request) || (link.out.is_held && request.buffer.length > kMaxTiny);
}

}  // namespace

int Sender::Start(const Request& request, const Peer& peer) {
  const size_t length = request.buffer.length;
  const size_t most_injected = (request.kind & FI_RMA) != 0 ? kMaxWhole : inject_size_;
  if (length > (request.Has(FI_INJECT) ? most_injected : kMaxMessage)) return -FI_EMSGSIZE;
  Link* link = nullptr;
  int error = links_.To(peer, link);
  if (error != 0) return error;
  if (open_ >= kMaxOpen) {
    limit_met_.Complain(DescribeLimit("open sends"));
    error = -FI_EAGAIN;
  } else if (request.atomic != nullptr) {
    error = Order(request, *link);
  } else {
    error = (request.kind & FI_RMA) != 0 ? Access(request, *link) : Send(request, *link);
  }
  was_refused_ = error == -FI_EAGAIN;
  if (error != 0) return error;
  ++open_;
  if (!request.Has(FI_COMPLETION)) ++unawaited_;
  return 0;
}

int Sender::Send(const Request& request, Link& link) {
  if (link.out.backlog.empty()) {
    if (TrySend(request, link)) return 0;
    Stall(link);
  }
  if (request.Has(FI_INJECT)) return -FI_EAGAIN;
  link.out.backlog.push_back(request);
  return 0;
}

size_t Sender::CostOn(const Link& link, const Request& request) const {
  return CostOf(IsOffered(request, link) && !GoesInParts(request, link) ? 0
                                                                        : request.buffer.length);
}

// If it cannot, or memory runs out, nothing has changed.
bool Sender::TrySend(const Request& request, Link& link) {
  const size_t cost = CostOn(link, request);
  if (link.out.credit < cost) return false;
  if (GoesInParts(request, link)) {
    if (!SendInParts(request, link)) return false;
  } else if (IsOffered(request, link)) {
    Header header = HeaderOf(Header::Type::kOffer, request);
    const bool is_held = !NeedsReceive(request);
    if (is_held) header.flags |= Header::kHeld;
    if (request.Has(FI_INJECT)) header.flags |= Header::kCopied;
    // A close delivers a long one that asked for no completion, even if a counter tells of it.
    if (is_held ? !IsAwaited(request) : !request.Has(FI_COMPLETION)) {
      header.flags |= Header::kUnawaited;
    }
    offerer_.Open(link, header, request, CompletionOf(request));
  } else if (!SendWhole(request, link)) {
    return false;
  }
  link.out.credit -= cost;
  return true;
}

bool Sender::IsAwaited(const Request& request) const {
  return request.Has(FI_COMPLETION) || counters_.Counts(request.kind);
}

bool Sender::SendWhole(const Request& request, Link& link) {
  Header header = HeaderOf(Header::Type::kWhole, request);
  if (!IsAwaited(request)) header.flags |= Header::kUnawaited;
  std::list<Completion> unconfirmed = UnconfirmedOf(request);
  if (!unconfirmed.empty()) header.flags |= Header::kConfirm;
  std::vector<std::byte> scratch;
  Job* job = links_.Compose(link, header, request.buffer.Read(0, request.buffer.length, scratch));
  if (job == nullptr) return false;
  PostLast(request, link, *job, unconfirmed);
  return true;
}

// Its completion, if that must wait for kDelivered. MPRUD's own word would come before the bytes
// have left the receiver's slot.
std::list<Completion> Sender::UnconfirmedOf(const Request& request) const {
  if (!request.Has(FI_DELIVERY_COMPLETE) || !IsAwaited(request)) return {};
  return {CompletionOf(request)};
}

void Sender::PostLast(const Request& request, Link& link, Job& job,
                      std::list<Completion>& unconfirmed) {
  if (unconfirmed.empty()) return Post(request, job);
  link.out.unconfirmed.splice(link.out.unconfirmed.end(), unconfirmed);
  links_.Post(job);
}

// Over UDP the copies cost less than an offer's trips. An injected message is copied anyway.
bool Sender::GoesInParts(const Request& request, const Link& link) const {
  const size_t length = request.buffer.length;
  return length > kMaxWhole && length <= kMaxInParts && !request.buffer.is_gpus &&
         !request.Has(FI_MATCH_COMPLETE) && !link.out.is_held &&
         (request.Has(FI_INJECT) || !domain_.transport().pins_memory());
}

// False if there are too few slots.
bool Sender::SendInParts(const Request& request, Link& link) {
  // Datagrams of one size can leave together.
  const size_t parts = (request.buffer.length + kMaxWhole - 1) / kMaxWhole;
  const size_t each = (request.buffer.length + parts - 1) / parts;
  std::list<Completion> unconfirmed = UnconfirmedOf(request);
  std::vector<Job*> jobs;
  jobs.reserve(parts);
  const auto give_up = [&] {
    for (Job* job : jobs) domain_.transport().Release(*job);
    return false;
  };
  try {
    for (std::span<const std::byte> rest = request.buffer.bytes(); !rest.empty();) {
      const std::span<const std::byte> part = rest.first(std::min(rest.size(), each));
      rest = rest.subspan(part.size());
      Header header = HeaderOf(jobs.empty() ? Header::Type::kWhole : Header::Type::kPart, request);
      header.rest = static_cast<uint32_t>(rest.size());
      if (!rest.empty() || !IsAwaited(request)) header.flags |= Header::kUnawaited;
      if (jobs.empty() && !unconfirmed.empty()) header.flags |= Header::kConfirm;
      Job* job = links_.Compose(link, header, part, jobs.size());
      if (job == nullptr) return give_up();
      jobs.push_back(job);
    }
  } catch (const std::bad_alloc&) {
    give_up();
    throw;
  }
  for (Job* job : std::span(jobs).first(jobs.size() - 1)) links_.Post(*job);
  PostLast(request, link, *jobs.back(), unconfirmed);
  return true;
}

void Sender::Pump(Link& link) {
  if (!Drain(link)) Stall(link);
}

// False if something has to wait for a slot.
bool Sender::Drain(Link& link) {
  std::list<Request>& backlog = link.out.backlog;
  while (!backlog.empty() && TrySend(backlog.front(), link)) backlog.pop_front();
  const bool needs_slot = !backlog.empty() && link.out.credit >= CostOn(link, backlog.front());
  return SendFindings(link) && offerer_.SendPieces(link) && !needs_slot;
}

void Sender::Stall(Link& link) {
  if (link.out.is_stalled) return;
  links_.AskForTurns();
  stalled_.push_back(link.connection);
  link.out.is_stalled = true;
}

bool Sender::Resume() {
  std::erase_if(stalled_, [&](mprud_connection connection) {
    Link* link = links_.Find(connection);
    if (link == nullptr) return true;
    link->out.is_stalled = !Drain(*link);
    return !link->out.is_stalled;
  });
  return !stalled_.empty();
}

int Sender::Access(const Request& request, Link& link) {
  const Buffer& buffer = request.buffer;
  const bool is_read = (request.kind & FI_READ) != 0;
  const bool notifies = !is_read && request.Has(FI_REMOTE_CQ_DATA);
  if (link.out.accesses == kQueueSize || !link.out.atomics.empty() ||
      (notifies && link.out.notices == 0)) {
    return -FI_EAGAIN;
  }
  RegionTable& regions = domain_.regions();
  const bool is_copied = !is_read && (request.Has(FI_INJECT) || regions.PrefersSlot(buffer));
  std::vector<std::byte> scratch;
  const std::span<const std::byte> copied = buffer.Read(0, is_copied ? buffer.length : 0, scratch);
  Job* job = links_.NewJob(link, copied.size());
  if (job == nullptr) return -FI_EAGAIN;
  if (is_copied) {
    CopyBytes(copied, job->room());
  } else if (const mprud_status status = regions.Lend(buffer, is_read, *job); status != MPRUD_OK) {
    // Those that are open will give back what they have registered.
    const int error =
        registered_ != 0 && status != MPRUD_ERR_INVALID ? -FI_EAGAIN : Explain(status);
    domain_.transport().Release(*job);
    return error;
  }
  mprud_operation& operation = job->operation;
  operation.kind = is_read ? MPRUD_READ : MPRUD_WRITE;
  operation.key = MprudKey(request.key);
  operation.address = request.remote_address;
  if (notifies) {
    operation.flags = MPRUD_IMMEDIATE;
    operation.immediate = static_cast<uint32_t>(request.data);
    --link.out.notices;
  }
  ++link.out.accesses;
  if (is_read) ++link.out.reads;
  Post(request, *job);
  return 0;
}

int Sender::Order(const Request& request, Link& link) {
  if (request.Has(FI_REMOTE_CQ_DATA)) return -FI_EBADFLAGS;
  if (link.out.atomics.size() == kMaxOpenAtomics || link.out.reads != 0) return -FI_EAGAIN;
  const AtomicPart& part = *request.atomic;
  const auto locate = [this](Buffer buffer) {
    buffer.is_gpus = domain_.regions().IsGpus(buffer.descriptor);
    return buffer;
  };
  const AtomicOrder order = {request.key, request.remote_address, part.bytes,
                             part.arithmetic.datatype, part.arithmetic.op};
  const auto first = std::as_bytes(std::span(&order, 1));
  std::vector<std::byte> body(first.begin(), first.end());
  std::vector<std::byte> scratch;
  for (const Buffer& array : {request.buffer, locate(part.compared)}) {
    const std::span<const std::byte> bytes = array.Read(0, array.length, scratch);
    body.insert(body.end(), bytes.begin(), bytes.end());
  }
  std::list<OpenAtomic> open = {{locate(part.result), CompletionOf(request)}};
  const uint8_t flags = (request.kind & FI_READ) != 0 ? Header::kFetches : 0;
  Job* job = links_.Compose(link, {.type = Header::Type::kAtomic, .flags = flags}, body);
  if (job == nullptr) return -FI_EAGAIN;
  link.out.atomics.splice(link.out.atomics.end(), open);
  links_.Post(*job);
  return 0;
}

bool Sender::OnFound(Link& link, const Header& header, std::span<const std::byte> found) {
  if (link.out.atomics.empty()) return false;
  OpenAtomic open = link.out.atomics.front();
  const bool has_failed = header.data != 0;
  if (found.size() != (has_failed ? 0 : open.result.length)) return false;
  if (has_failed) open.completion.error = header.data == FI_EACCES ? FI_EACCES : FI_EKEYREJECTED;
  if (!found.empty()) open.result.Write(0, found);
  link.out.atomics.pop_front();
  Complete(open.completion);
  return true;
}

bool Sender::Answer(Link& link, Finding finding) {
  if (link.out.findings.size() == kMaxOpenAtomics) return false;
  link.out.findings.push_back(std::move(finding));
  if (!SendFindings(link)) Stall(link);
  return true;
}

bool Sender::SendFindings(Link& link) {
  for (std::list<Finding>& findings = link.out.findings; !findings.empty(); findings.pop_front()) {
    Job* job = links_.Compose(link, findings.front().header, findings.front().bytes);
    if (job == nullptr) return false;
    job->purpose = Job::Purpose::kReceipt;
    links_.Post(*job);
  }
  return true;
}

void Sender::Post(const Request& request, Job& job) {
  job.purpose = Job::Purpose::kTransmit;
  job.completion = CompletionOf(request);
  ++posted_;
  job.had_region = job.region != nullptr;
  if (job.had_region) ++registered_;
  links_.Post(job);
}

bool Sender::OnAnswer(Link& link, const Header& header) {
  Outbound& out = link.out;
  switch (header.type) {
    case Header::Type::kCredit:
    case Header::Type::kHold:
      out.credit += header.data;
      out.is_held = header.type == Header::Type::kHold;
      Pump(link);
      return true;
    case Header::Type::kNotices:
      out.notices += header.data;
      return true;
    case Header::Type::kWantKey:
      return offerer_.OnWantKey(link, header.tag);
    case Header::Type::kWantBytes:
      if (!Offerer::OnWantBytes(link, header.tag, header.data)) return false;
      Pump(link);
      return true;
    case Header::Type::kTaken: {
      std::optional<Completion> completion = offerer_.Close(link, header.tag);
      if (!completion) return false;
      if (header.data != 0) completion->error = FI_EREMOTEIO;
      Complete(*completion);
      return true;
    }
    case Header::Type::kDelivered: {
      if (out.unconfirmed.empty()) return false;
      const Completion completion = out.unconfirmed.front();
      out.unconfirmed.pop_front();
      Complete(completion);
      return true;
    }
    default:
      return false;
  }
}

void Sender::OnDone(const Job& job, int status) {
  --posted_;
  if (job.had_region) --registered_;
  const mprud_operation& operation = job.operation;
  if (Link* link = operation.kind != MPRUD_SEND ? links_.Find(operation.connection) : nullptr) {
    const bool is_read = operation.kind == MPRUD_READ;
    --link->out.accesses;
    if (is_read) --link->out.reads;
    if (status == MPRUD_OK && (link->wishes & kWishAccesses) != 0) {
      links_.Tell(*link, {.type = Header::Type::kAccessed,
                          .data = is_read ? FI_REMOTE_READ : FI_REMOTE_WRITE});
    }
    // The peer hears nothing of a write that it refuses.
    if (status != MPRUD_OK && (operation.flags & MPRUD_IMMEDIATE) != 0) ++link->out.notices;
  }
  Complete(job.completion.After(status));
}

void Sender::OnClosed(Link& link, int status) {
  Outbound& out = link.out;
  for (const Completion& each : std::exchange(out.unconfirmed, {})) Complete(each.After(status));
  for (const OpenAtomic& each : std::exchange(out.atomics, {})) {
    Complete(each.completion.After(status));
  }
  while (!out.offers.empty()) {
    if (const auto each = offerer_.Close(link, out.offers.begin()->first)) {
      Complete(each->After(status));
    }
  }
  for (const Request& each : std::exchange(out.backlog, {})) {
    Complete(CompletionOf(each).After(status));
  }
}

void Sender::Complete(Completion completion) {
  --open_;
  if (!completion.wanted) --unawaited_;
  if (completion.TellErrand()) return;
  completion.is_bare =
      !takes_null_contexts_ && !completion.wanted && completion.entry.op_context == nullptr;
  counters_.Count(completion.entry.flags, completion.error);
  if (queue_ != nullptr) queue_->Add(completion);
}

}  // namespace mprud::fabric
