#include "frontends/verbs/staging.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

constexpr size_t kMaxSlabBytes = size_t{32} << 20;  // Unless one buffer is larger.
constexpr size_t kMaxIdleBytes = size_t{64} << 20;

}  // namespace

StagingPool::Buffer StagingPool::Take(size_t length) {
  const size_t capacity = std::bit_ceil(std::max<size_t>(length, MPRUD_MAX_UNREGISTERED));
  Shelf& shelf = shelves_[std::countr_zero(capacity)];
  if ((shelf.slabs.empty() || shelf.slabs.front().spare.empty()) &&
      !Grow(shelf, capacity,
            std::max<size_t>(std::min(shelf.count, kMaxSlabBytes / capacity), 1))) {
    return {};
  }
  const auto slab = shelf.slabs.begin();
  if (slab->spare.size() == slab->count) idle_bytes_ -= slab->count * capacity;
  const Buffer buffer{slab->spare.back(), slab};
  slab->spare.pop_back();
  if (slab->spare.empty()) shelf.slabs.splice(shelf.slabs.end(), shelf.slabs, slab);
  return buffer;
}

bool StagingPool::Grow(Shelf& shelf, size_t capacity, size_t count) {
  const size_t size = count * capacity;
  Slab slab{.bytes = std::make_unique_for_overwrite<std::byte[]>(size),
            .capacity = capacity,
            .count = count};
  slab.spare.reserve(count);
  for (size_t offset = 0; offset < size; offset += capacity) {
    slab.spare.push_back(&slab.bytes[offset]);
  }
  if (capacity > MPRUD_MAX_UNREGISTERED) {
    mprud_region* region = nullptr;
    if (mprud_region_register(endpoint_, slab.bytes.get(), size, nullptr, &region) != MPRUD_OK) {
      Say("cannot register memory for a copy of a work request's entries: {}", mprud_last_error());
      return false;
    }
    slab.region.reset(region);
  }
  shelf.slabs.push_front(std::move(slab));
  shelf.count += count;
  idle_bytes_ += size;
  return true;
}

void StagingPool::Return(Buffer& buffer) {
  if (!buffer) return;
  const auto slab = buffer.slab;
  Shelf& shelf = shelves_[std::countr_zero(slab->capacity)];
  slab->spare.push_back(std::exchange(buffer.bytes, nullptr));
  shelf.slabs.splice(shelf.slabs.begin(), shelf.slabs, slab);
  if (slab->spare.size() < slab->count) return;
  if (const size_t size = slab->count * slab->capacity; idle_bytes_ + size <= kMaxIdleBytes) {
    idle_bytes_ += size;
    return;
  }
  shelf.count -= slab->count;
  shelf.slabs.erase(slab);
}

}  // namespace mprud::preload
