#include "frontends/libfabric/offerer.h"

#include <algorithm>
#include <new>
#include <span>
#include <utility>
#include <vector>

namespace mprud::fabric {
namespace {

Offer OfferOf(uint64_t ticket, const OpenOffer& open) {
  return {.ticket = ticket,
          .length = open.buffer.length,
          .key = mprud_region_key(open.window.region.get()),
          .address = open.window.address};
}

}  // namespace

void Offerer::Open(Link& link, const Header& header, const Request& request,
                   const Completion& completion) {
  const bool is_long = (header.flags & Header::kHeld) == 0;
  OpenOffer open = {.buffer = request.buffer, .completion = completion, .is_long = is_long};
  RegionTable& regions = domain_.regions();
  if (request.Has(FI_INJECT)) {
    std::vector<std::byte> scratch;
    const std::span<const std::byte> bytes = open.buffer.Read(0, open.buffer.length, scratch);
    open.copy.assign(bytes.begin(), bytes.end());
    open.buffer = {open.copy.data(), open.copy.size()};
  } else if (open.buffer.length > kMaxWhole) {
    open.window = regions.Share(open.buffer);
    if (open.window.region == nullptr && regions.MayExposeAhead(open.buffer)) {
      open.window = regions.Expose(open.buffer);
    }
  }
  const Offer offer = OfferOf(++last_ticket_, open);
  // Posting cannot fail, so a lack of memory leaves no offer open.
  Job& job = *links_.Compose(link, header, std::as_bytes(std::span(&offer, 1)));
  try {
    link.out.offers.emplace(offer.ticket, std::move(open));
  } catch (const std::bad_alloc&) {
    domain_.transport().Release(job);
    throw;
  }
  if (is_long) ++long_offers_;
  links_.Post(job);
}

std::optional<Completion> Offerer::Close(Link& link, uint64_t ticket) {
  const auto closed = link.out.offers.extract(ticket);
  if (closed.empty()) return std::nullopt;
  if (closed.mapped().is_long) --long_offers_;
  return closed.mapped().completion;
}

bool Offerer::OnWantKey(Link& link, uint64_t ticket) {
  const auto found = link.out.offers.find(ticket);
  if (found == link.out.offers.end() || found->second.window.region != nullptr) return false;
  OpenOffer& open = found->second;
  open.window = domain_.regions().Expose(open.buffer);
  const Offer offer = OfferOf(ticket, open);
  links_.Tell(link, {.type = Header::Type::kKey}, std::as_bytes(std::span(&offer, 1)));
  return true;
}

bool Offerer::OnWantBytes(Link& link, uint64_t ticket, size_t length) {
  const auto found = link.out.offers.find(ticket);
  if (found == link.out.offers.end() || length > found->second.buffer.length) return false;
  link.out.pushes.push_back({.ticket = ticket, .length = length});
  return true;
}

bool Offerer::SendPieces(Link& link) {
  std::vector<std::byte> scratch;
  for (std::list<Push>& pushes = link.out.pushes; !pushes.empty(); pushes.pop_front()) {
    Push& push = pushes.front();
    const auto found = link.out.offers.find(push.ticket);
    while (found != link.out.offers.end() && push.sent < push.length) {
      const size_t length = std::min(push.length - push.sent, kMaxWhole);
      Job* job = links_.Compose(link, {.type = Header::Type::kPiece, .tag = push.ticket},
                                found->second.buffer.Read(push.sent, length, scratch));
      if (job == nullptr) return false;
      push.sent += length;
      links_.Post(*job);
    }
  }
  return true;
}

}  // namespace mprud::fabric
