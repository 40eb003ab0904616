// The registered memory of one device. A key is a place in the table and, above that, the number
// of times the place has been freed, so the key of a region that is gone opens nothing.

#ifndef MPRUD_BACKENDS_MEMORY_KEY_TABLE_H_
#define MPRUD_BACKENDS_MEMORY_KEY_TABLE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/verbs/device.h"

namespace mprud::memory {

class KeyTable {
 public:
  static constexpr uint32_t kCapacity = 1024;

  // Nothing if the table is full.
  std::optional<uint32_t> Add(std::span<const std::byte> bytes, verbs::Access access) {
    auto* const place = std::ranges::find(regions_, false, &Region::in_use);
    if (place == regions_.end()) return std::nullopt;
    const auto first_key = static_cast<uint32_t>(kCapacity + (place - regions_.begin()));
    *place = {.begin = reinterpret_cast<uintptr_t>(bytes.data()),
              .size = bytes.size(),
              .key = place->key != 0 ? place->key : first_key,
              .writable = access == verbs::Access::kWritable,
              .in_use = true};
    return place->key;
  }

  void Remove(uint32_t key) { regions_[key % kCapacity] = {.key = key + kCapacity}; }

  // Whether the region that the entry's key names holds all of it, and allows that use.
  bool Allows(const verbs::SendEntry& entry) const { return Covers(entry); }
  bool Allows(const verbs::ReceiveEntry& entry) const {
    return Covers(entry) && IsWritable(entry.key);
  }

  bool IsWritable(uint32_t key) const { return regions_[key % kCapacity].writable; }

 private:
  struct alignas(32) Region {
    uintptr_t begin = 0;
    size_t size = 0;
    uint32_t key = 0;
    bool writable = false;
    bool in_use = false;
  };

  template <typename Entry>
  bool Covers(const Entry& entry) const {
    const Region& region = regions_[entry.key % kCapacity];
    const uintptr_t offset = reinterpret_cast<uintptr_t>(entry.address) - region.begin;
    return region.key == entry.key && offset <= region.size && entry.length <= region.size - offset;
  }

  std::array<Region, kCapacity> regions_;
};

}  // namespace mprud::memory

#endif  // MPRUD_BACKENDS_MEMORY_KEY_TABLE_H_
