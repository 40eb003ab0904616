#include "backends/soft/key_table.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <string>

namespace mprud::soft {

class KeyTable::Registration final : public verbs::MemoryRegion {
 public:
  Registration(std::span<const std::byte> bytes, uint32_t key, KeyTable& table)
      : verbs::MemoryRegion(bytes, key), table_(table) {}
  ~Registration() override { table_.Release(key()); }

 private:
  KeyTable& table_;
};

// Mapped whole, so that any key at all can be looked up with no check of its bounds.
KeyTable::KeyTable(uint32_t capacity)
    : regions_(static_cast<Region*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
      capacity_(std::min(capacity, kMostRegions)) {
  if (regions_ == MAP_FAILED) throw std::bad_alloc();
  madvise(regions_, kBytes, MADV_NOHUGEPAGE);
}

KeyTable::~KeyTable() { munmap(regions_, kBytes); }

Result<std::unique_ptr<verbs::MemoryRegion>> KeyTable::Register(std::span<const std::byte> bytes,
                                                                verbs::Access access) {
  const std::lock_guard lock(mutex_);
  uint32_t place = first_free_;
  if (place != kMostRegions) {
    first_free_ = regions_[place].next_free;
  } else if (ever_used_ < capacity_) {
    place = ever_used_++;
  } else {
    return Error{Code::kExhausted, "all " + std::to_string(capacity_) +
                                       " memory regions are in use; register fewer, larger ones"};
  }
  Region& region = regions_[place];
  // The count is never zero, when it is new or when it wraps, so no key is.
  region = {.begin = reinterpret_cast<uintptr_t>(bytes.data()),
            .size = bytes.size(),
            .key = region.key >= kMostRegions ? region.key : kMostRegions + place};
  region.write_key = access == verbs::Access::kWritable ? region.key : region.key + 1;
  return {std::make_unique<Registration>(bytes, region.key, *this)};
}

void KeyTable::Release(uint32_t key) {
  const std::lock_guard lock(mutex_);
  regions_[key % kMostRegions] = {
      .key = key + kMostRegions, .next_free = first_free_, .write_key = key + 1};
  first_free_ = key % kMostRegions;
}

}  // namespace mprud::soft
