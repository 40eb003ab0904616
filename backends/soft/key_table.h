// The registered memory of one device. A key is a place in the table and, above that, the number
// of times the place has been freed, so the key of a region that is gone opens nothing. Places
// take memory only once they have been used.

#ifndef MPRUD_BACKENDS_SOFT_KEY_TABLE_H_
#define MPRUD_BACKENDS_SOFT_KEY_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "core/base/result.h"
#include "core/verbs/device.h"

namespace mprud::soft {

class KeyTable {
 public:
  static constexpr uint32_t kMostRegions = 1 << 20;
  static constexpr int64_t kForbidden = -1;

  explicit KeyTable(uint32_t capacity = 1 << 16);
  ~KeyTable();

  KeyTable(const KeyTable&) = delete;
  KeyTable& operator=(const KeyTable&) = delete;

  // The table must outlive the region. The bytes are not touched, and need not be mapped.
  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access);

  // The bytes that a request's entries add up to. kForbidden unless each lies in the region that
  // its key names, and that region allows the use.
  template <typename Request>
  [[gnu::always_inline]] int64_t CheckedLength(const Request& request) const {
    const auto& [first, second] = request.entries;
    if (request.entry_count == 0) return 0;
    if (!Allows(first)) return kForbidden;
    if (request.entry_count == 1) return first.length;
    return Allows(second) ? int64_t{first.length} + second.length : kForbidden;
  }

  bool IsWritable(uint32_t key) const { return regions_[key % kMostRegions].write_key == key; }

 private:
  class Registration;

  // All zero until its first use.
  struct alignas(32) Region {
    uintptr_t begin;
    size_t size;
    uint32_t key;
    uint32_t next_free;
    uint32_t write_key;  // The key if it is writable, and otherwise one of another place.
  };

  static constexpr size_t kBytes = kMostRegions * sizeof(Region);

  void Release(uint32_t key);

  bool Allows(const verbs::SendEntry& entry) const { return Covers(entry, &Region::key); }
  bool Allows(const verbs::ReceiveEntry& entry) const { return Covers(entry, &Region::write_key); }

  template <typename Entry>
  bool Covers(const Entry& entry, uint32_t Region::*key) const {
    const Region& region = regions_[entry.key % kMostRegions];
    const uintptr_t offset = reinterpret_cast<uintptr_t>(entry.address) - region.begin;
    return region.*key == entry.key && offset <= region.size &&
           entry.length <= region.size - offset;
  }

  Region* regions_;
  uint32_t capacity_;
  std::mutex mutex_;  // Any thread may register and release. Looking up a live key needs no lock.
  uint32_t ever_used_ = 0;
  uint32_t first_free_ = kMostRegions;  // Among those, or kMostRegions for none.
};

}  // namespace mprud::soft

#endif  // MPRUD_BACKENDS_SOFT_KEY_TABLE_H_
