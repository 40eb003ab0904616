#include "tools/adapters/fabric/sender.h"

#include <algorithm>
#include <new>
#include <utility>

#include "tools/adapters/fabric/info.h"

namespace mprud::fabric {
namespace {

std::span<const std::byte> BytesOf(const Request& request) {
  return {static_cast<const std::byte*>(request.buffer.data), request.buffer.length};
}

Header HeaderOf(Header::Type type, const Request& request) {
  Header header = {.type = type, .tag = request.tag};
  if ((request.kind & FI_TAGGED) != 0) header.flags |= Header::kTagged;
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

}  // namespace

int Sender::Start(const Request& request, const Peer& peer) {
  const size_t length = request.buffer.length;
  if (length > (request.Has(FI_INJECT) ? kMaxWhole : kMaxMessage)) return -FI_EMSGSIZE;
  if (open_ == kQueueSize) return -FI_EAGAIN;
  Link* link = nullptr;
  int error = links_.To(peer, link);
  if (error != 0) return error;

  const bool lacks_credit = link->credit < CostOf(length);
  if ((request.kind & FI_RMA) != 0) {
    error = Access(request, *link);
  } else if (length > kMaxWhole || request.Has(FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE) ||
             (lacks_credit && link->is_held)) {
    error = SendOffer(request, *link);
  } else {
    error = lacks_credit ? -FI_EAGAIN : SendWhole(request, *link);
  }
  if (error == 0) ++open_;
  return error;
}

int Sender::SendWhole(const Request& request, Link& link) {
  Job* job = links_.Compose(link, HeaderOf(Header::Type::kWhole, request), BytesOf(request));
  if (job == nullptr) return -FI_EAGAIN;
  link.credit -= CostOf(request.buffer.length);
  Post(request, *job);
  return 0;
}

int Sender::SendOffer(const Request& request, const Link& link) {
  OpenOffer open = {.connection = link.connection, .completion = CompletionOf(request)};
  std::span<const std::byte> bytes = BytesOf(request);
  if (request.Has(FI_INJECT)) {
    open.copy.assign(bytes.begin(), bytes.end());
    bytes = open.copy;
  }
  Offer offer = {.ticket = ++last_ticket_, .length = bytes.size()};
  if (!bytes.empty()) {
    const int error = domain_.transport().Register(
        bytes.data(), bytes.size(), {.flags = MPRUD_REMOTE_READ | MPRUD_READ_ONLY}, open.region);
    if (error != 0) return error;
    offer.key = mprud_region_key(open.region.get());
  }
  // Posting cannot fail, so a lack of memory leaves no offer open.
  Job& job = *links_.Compose(link, HeaderOf(Header::Type::kOffer, request),
                             std::as_bytes(std::span(&offer, 1)));
  try {
    offers_.emplace(offer.ticket, std::move(open));
  } catch (const std::bad_alloc&) {
    domain_.transport().Release(job);
    throw;
  }
  links_.Post(job);
  return 0;
}

int Sender::Access(const Request& request, const Link& link) {
  const bool is_read = (request.kind & FI_READ) != 0;
  const bool is_copied = request.Has(FI_INJECT) && !is_read;
  Job* job =
      domain_.transport().NewJob(owner_, link.connection, is_copied ? request.buffer.length : 0);
  if (job == nullptr) return -FI_EAGAIN;
  if (is_copied) {
    std::ranges::copy(BytesOf(request), job->room());
  } else if (const int error = domain_.regions().Lend(request.buffer, is_read, *job); error != 0) {
    domain_.transport().Release(*job);
    return error;
  }
  mprud_operation& operation = job->operation;
  operation.kind = is_read ? MPRUD_READ : MPRUD_WRITE;
  operation.key = MprudKey(request.key);
  operation.address = request.remote_address;
  if (!is_read && request.Has(FI_REMOTE_CQ_DATA)) {
    operation.flags = MPRUD_IMMEDIATE;
    operation.immediate = static_cast<uint32_t>(request.data);
  }
  Post(request, *job);
  return 0;
}

void Sender::Post(const Request& request, Job& job) {
  job.purpose = Job::Purpose::kTransmit;
  job.completion = CompletionOf(request);
  links_.Post(job);
}

void Sender::OnDone(Job& job, int status) { Complete(job.completion, ErrorOf(status), status); }

void Sender::OnTaken(const Link& link, uint64_t ticket, int error) {
  const auto found = offers_.find(ticket);
  if (found == offers_.end() || found->second.connection != link.connection) return;
  Complete(found->second.completion, error, 0);
  offers_.erase(found);
}

void Sender::OnClosed(const Link& link, int status) {
  std::erase_if(offers_, [&](const auto& entry) {
    const OpenOffer& offer = entry.second;
    if (offer.connection != link.connection) return false;
    Complete(offer.completion, status == MPRUD_OK ? FI_ECONNABORTED : ErrorOf(status), status);
    return true;
  });
}

void Sender::OnStopped(int status) {
  for (const auto& [ticket, offer] : std::exchange(offers_, {})) {
    Complete(offer.completion, ErrorOf(status), status);
  }
}

bool Sender::has_injected_offers() const {
  return std::ranges::any_of(offers_,
                             [](const auto& entry) { return !entry.second.completion.wanted; });
}

void Sender::Complete(Completion completion, int error, int status) {
  --open_;
  completion.error = error;
  completion.status = status;
  if (queue_ != nullptr) queue_->Add(completion);
}

}  // namespace mprud::fabric
