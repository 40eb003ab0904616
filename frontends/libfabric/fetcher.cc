#include "frontends/libfabric/fetcher.h"

#include <cstring>
#include <new>
#include <utility>

namespace mprud::fabric {
namespace {

constexpr size_t kMaxFetches = 256;

Buffer DestinationOf(const Fetch& fetch) {
  if (fetch.stash == nullptr) return fetch.landing.buffer;
  return {fetch.stash->bytes.get(), fetch.offer.length};
}

Fetch* FindFetch(Link& link, uint64_t ticket, Fetch::State state) {
  const auto found = link.in.fetches.find(ticket);
  return found != link.in.fetches.end() && found->second.state == state ? &found->second : nullptr;
}

}  // namespace

void Fetcher::Add(Link& link, Fetch fetch) {
  if (DestinationOf(fetch).length == 0) return Conclude(link, fetch, MPRUD_OK);
  if (fetch.stash != nullptr) {
    // The length is only the peer's word, so no page is touched before its bytes come.
    fetch.stash->bytes.reset(new (std::nothrow) std::byte[fetch.offer.length]);
    if (fetch.stash->bytes == nullptr) return Conclude(link, fetch, MPRUD_ERR_DEVICE);
  }
  link.in.queued.push_back(std::move(fetch));
  Advance(link);
}

void Fetcher::Advance(Link& link) {
  Inbound& in = link.in;
  while (!in.queued.empty() && in.fetches.size() < kMaxFetches) {
    const Fetch& next = in.queued.front();
    const auto [entry, is_new] = in.fetches.try_emplace(next.offer.ticket, next);
    if (!is_new) Report(next, MPRUD_ERR_PROTOCOL);
    in.queued.pop_front();
    if (is_new) Begin(link, entry->second);
  }
}

void Fetcher::Begin(const Link& link, Fetch& fetch) {
  const RegionTable& regions = domain_.regions();
  const Buffer to = DestinationOf(fetch);
  const bool has_key = fetch.offer.key != 0;
  if (to.length <= regions.most_copied() && !(has_key && regions.IsRegistered(to, true))) {
    AskForBytes(link, fetch);
  } else if (has_key) {
    Read(link, fetch);
  } else {
    links_.Tell(link, {.type = Header::Type::kWantKey, .tag = fetch.offer.ticket});
  }
}

void Fetcher::Read(const Link& link, Fetch& fetch) {
  Job& job = *links_.NewJob(link);
  if (domain_.regions().Lend(DestinationOf(fetch), true, job) != MPRUD_OK) {
    domain_.regions().ExplainCopying();
    domain_.transport().Release(job);
    return AskForBytes(link, fetch);
  }
  fetch.state = Fetch::State::kReading;
  job.purpose = Job::Purpose::kFetch;
  job.ticket = fetch.offer.ticket;
  job.operation.kind = MPRUD_READ;
  job.operation.key = fetch.offer.key;
  job.operation.address = fetch.offer.address;
  links_.Post(job);
}

void Fetcher::AskForBytes(const Link& link, Fetch& fetch) {
  fetch.state = Fetch::State::kWantsBytes;
  links_.Tell(link, {.type = Header::Type::kWantBytes,
                     .tag = fetch.offer.ticket,
                     .data = DestinationOf(fetch).length});
}

bool Fetcher::OnKey(Link& link, std::span<const std::byte> body) {
  Offer offer;
  if (body.size() != sizeof offer) return false;
  std::memcpy(&offer, body.data(), sizeof offer);
  Fetch* fetch = FindFetch(link, offer.ticket, Fetch::State::kWantsKey);
  if (fetch == nullptr || fetch->offer.length != offer.length) return false;
  fetch->offer = offer;
  if (offer.key != 0) {
    Read(link, *fetch);
  } else {
    AskForBytes(link, *fetch);
  }
  return true;
}

bool Fetcher::OnPiece(Link& link, uint64_t ticket, std::span<const std::byte> piece) {
  Fetch* fetch = FindFetch(link, ticket, Fetch::State::kWantsBytes);
  if (fetch == nullptr) return false;
  const Buffer to = DestinationOf(*fetch);
  if (piece.size() > to.length - fetch->copied) return false;
  to.Write(fetch->copied, piece);
  fetch->copied += piece.size();
  if (fetch->copied == to.length) End(link, ticket, MPRUD_OK);
  return true;
}

void Fetcher::OnRead(const Job& job, int status) {
  Link* link = links_.Find(job.operation.connection);
  // A domain that has stopped ends them all at once.
  if (link != nullptr && !domain_.transport().has_stopped()) End(*link, job.ticket, status);
}

void Fetcher::End(Link& link, uint64_t ticket, int status) {
  Conclude(link, link.in.fetches.extract(ticket).mapped(), status);
  Advance(link);
}

void Fetcher::Conclude(const Link& link, const Fetch& fetch, int status) {
  const uint64_t error = status == MPRUD_OK ? 0 : FI_EREMOTEIO;
  links_.Tell(link, {.type = Header::Type::kTaken, .tag = fetch.offer.ticket, .data = error});
  Report(fetch, status);
}

void Fetcher::OnClosed(Link& link, int status) {
  for (const auto& [ticket, fetch] : std::exchange(link.in.fetches, {})) Report(fetch, status);
  for (const Fetch& fetch : std::exchange(link.in.queued, {})) Report(fetch, status);
}

void Fetcher::Report(const Fetch& fetch, int status) const {
  if (fetch.stash == nullptr) return reporter_.Land(fetch.landing, status);
  Stash& stash = *fetch.stash;
  stash.status = status;
  if (stash.taker) reporter_.Land(*stash.taker, stash);
}

}  // namespace mprud::fabric
