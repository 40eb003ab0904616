#include "frontends/c/staging.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/transport/work.h"

namespace mprud::library {
namespace {

constexpr size_t kMaxSlabBytes = size_t{32} << 20;  // Unless one buffer is larger.
constexpr size_t kMaxIdleBytes = size_t{64} << 20;

}  // namespace

Result<StagingPool::Buffer> StagingPool::Take(size_t length) {
  const size_t capacity = std::bit_ceil(std::max<size_t>(length, kMaxUnregistered));
  Shelf& shelf = shelves_[std::countr_zero(capacity)];
  if (shelf.slabs.empty() || shelf.slabs.front().spare.empty()) {
    if (const Status status = Grow(shelf, capacity); !status.ok()) return status.error();
  }
  const auto slab = shelf.slabs.begin();
  if (slab->spare.size() == slab->count) idle_bytes_ -= slab->count * capacity;
  const Buffer buffer{slab->spare.back(), length, slab->memory.get(), slab};
  slab->spare.pop_back();
  if (slab->spare.empty()) shelf.slabs.splice(shelf.slabs.end(), shelf.slabs, slab);
  return buffer;
}

Status StagingPool::Grow(Shelf& shelf, size_t capacity) {
  const size_t count = std::max<size_t>(std::min(shelf.count, kMaxSlabBytes / capacity), 1);
  const size_t size = count * capacity;
  Slab slab{.bytes = std::make_unique_for_overwrite<std::byte[]>(size),
            .capacity = capacity,
            .count = count};
  slab.spare.reserve(count);
  for (size_t offset = 0; offset < size; offset += capacity) {
    slab.spare.push_back(&slab.bytes[offset]);
  }
  if (capacity > kMaxUnregistered) {
    auto memory = device_.Register({slab.bytes.get(), size}, verbs::Access::kWritable);
    if (!memory.ok()) return Error{Code::kDeviceFailure, memory.error().message};
    slab.memory = *std::move(memory);
  }
  shelf.slabs.push_front(std::move(slab));
  shelf.count += count;
  idle_bytes_ += size;
  return {};
}

void StagingPool::Return(Buffer& buffer) {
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

}  // namespace mprud::library
