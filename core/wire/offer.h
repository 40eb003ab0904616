// What a connect request says: the terms, the way back, and the caller's private data. With many
// addresses it does not fit the smallest MTU, so it travels in fragments.

#ifndef MPRUD_CORE_WIRE_OFFER_H_
#define MPRUD_CORE_WIRE_OFFER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/index_set.h"
#include "core/wire/endpoint_address.h"
#include "core/wire/extensions.h"
#include "core/wire/format.h"

namespace mprud::wire {

inline constexpr size_t kFragmentBytes = kMinMtu - sizeof(Header) - sizeof(Connect);

struct Offer {
  Terms terms{};
  uint32_t paths = 0;
  std::vector<Contact> contacts;  // At least one, and no more than paths.
  std::vector<std::byte> private_data;
  uint8_t priority = 0;
  Extensions extensions;
};

std::vector<std::byte> EncodeOffer(const Offer& offer);

// Nothing if any field is out of range.
std::optional<Offer> DecodeOffer(Bytes bytes);

constexpr bool IsValid(const Terms& terms) { return terms.mtu >= kMinMtu && terms.mtu <= kMaxMtu; }

constexpr uint32_t FragmentCount(size_t offer_bytes) {
  return static_cast<uint32_t>((offer_bytes + kFragmentBytes - 1) / kFragmentBytes);
}

Bytes FragmentOf(Bytes offer, uint32_t fragment);

// Collects the fragments of one offer, in any order and however often they come.
class OfferAssembler {
 public:
  // Whether the fragment is one that some offer could have.
  static bool IsPlausible(const Connect& connect, Bytes fragment);

  // False if it contradicts the earlier ones.
  bool Add(const Connect& connect, Bytes fragment);

  bool complete() const { return !bytes_.empty() && missing_.empty(); }
  Bytes bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
  IndexSet missing_;
};

}  // namespace mprud::wire

#endif  // MPRUD_CORE_WIRE_OFFER_H_
