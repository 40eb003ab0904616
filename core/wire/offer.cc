#include "core/wire/offer.h"

#include <algorithm>

#include "core/verbs/device.h"

namespace mprud::wire {
namespace {

struct OfferHead {
  Terms terms;
  uint8_t paths;
  uint8_t priority;
  uint16_t contacts;
};

struct ContactRecord {
  verbs::Gid gid;
  uint32_t shared_queue;
  uint16_t lid;
  uint8_t port;
  uint8_t reserved;
};

constexpr size_t kMaxOfferBytes =
    sizeof(OfferHead) + kMaxPaths * sizeof(ContactRecord) + kMaxExtensionBytes + kMaxPrivateData;

}  // namespace

std::vector<std::byte> EncodeOffer(const Offer& offer) {
  std::vector<std::byte> out;
  out.reserve(kMaxOfferBytes);
  const auto append = [&out](Bytes bytes) { std::ranges::copy(bytes, std::back_inserter(out)); };
  const std::vector<std::byte> extensions = EncodeExtensions(offer.extensions);
  Terms terms = offer.terms;
  terms.extension_bytes = static_cast<uint16_t>(extensions.size());
  append(BytesOf(OfferHead{terms, static_cast<uint8_t>(offer.paths), offer.priority,
                           static_cast<uint16_t>(offer.contacts.size())}));
  for (const Contact& contact : offer.contacts) {
    append(BytesOf(ContactRecord{contact.address.gid, contact.shared_queue, contact.address.lid,
                                 contact.port, 0}));
  }
  append(extensions);
  append(offer.private_data);
  return out;
}

std::optional<Offer> DecodeOffer(Bytes bytes) {
  const std::optional<OfferHead> head = Take<OfferHead>(bytes);
  if (!head || !IsValid(head->terms) || head->paths > kMaxPaths || head->contacts == 0 ||
      head->contacts > head->paths || head->priority >= verbs::kPriorities) {
    return std::nullopt;
  }
  Offer offer{.terms = head->terms, .paths = head->paths, .priority = head->priority};
  for (uint32_t i = 0; i < head->contacts; ++i) {
    const std::optional<ContactRecord> record = Take<ContactRecord>(bytes);
    if (!record) return std::nullopt;
    offer.contacts.push_back({{record->gid, record->lid}, record->port, record->shared_queue});
  }
  const std::optional<Extensions> extensions = TakeExtensions(head->terms, bytes);
  if (!extensions || bytes.size() > kMaxPrivateData) return std::nullopt;
  offer.extensions = *extensions;
  offer.private_data.assign(bytes.begin(), bytes.end());
  return offer;
}

Bytes FragmentOf(Bytes offer, uint32_t fragment) {
  const Bytes rest = offer.subspan(fragment * kFragmentBytes);
  return rest.first(std::min(rest.size(), kFragmentBytes));
}

bool OfferAssembler::IsPlausible(const Connect& connect, Bytes fragment) {
  const size_t offset = connect.fragment * kFragmentBytes;
  return connect.offer_bytes <= kMaxOfferBytes && offset < connect.offer_bytes &&
         fragment.size() == std::min(connect.offer_bytes - offset, kFragmentBytes);
}

bool OfferAssembler::Add(const Connect& connect, Bytes fragment) {
  if (!IsPlausible(connect, fragment)) return false;
  if (bytes_.empty()) {
    bytes_.resize(connect.offer_bytes);
    missing_ = IndexSet::Below(FragmentCount(bytes_.size()));
  }
  if (connect.offer_bytes != bytes_.size()) return false;
  std::ranges::copy(fragment, &bytes_[connect.fragment * kFragmentBytes]);
  missing_.Erase(connect.fragment);
  return true;
}

}  // namespace mprud::wire
