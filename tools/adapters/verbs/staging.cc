#include "tools/adapters/verbs/staging.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "tools/adapters/verbs/say.h"

namespace mprud::preload {
namespace {

constexpr size_t kMaxSpareBytes = size_t{64} << 20;

}  // namespace

StagingPool::Buffer StagingPool::Take(size_t length) {
  const size_t capacity = std::bit_ceil(std::max<size_t>(length, MPRUD_MAX_UNREGISTERED));
  std::vector<Buffer>& spare = spare_[std::countr_zero(capacity)];
  Buffer buffer;
  if (!spare.empty()) {
    buffer = std::move(spare.back());
    spare.pop_back();
    spare_bytes_ -= capacity;
    return buffer;
  }
  buffer.capacity = capacity;
  buffer.bytes.reset(new (std::nothrow) std::byte[capacity]);
  if (!buffer) {
    Say(fmt::format("there is no memory for a copy of {} bytes; give a single entry", length));
  } else if (capacity > MPRUD_MAX_UNREGISTERED) {
    mprud_region* region = nullptr;
    if (mprud_region_register(endpoint_, buffer.bytes.get(), capacity, nullptr, &region) !=
        MPRUD_OK) {
      Say(mprud_last_error());
      return {};
    }
    buffer.region.reset(region);
  }
  return buffer;
}

void StagingPool::Return(Buffer& buffer) {
  if (!buffer) return;
  Buffer returned = std::move(buffer);
  if (spare_bytes_ + returned.capacity > kMaxSpareBytes) return;
  spare_bytes_ += returned.capacity;
  spare_[std::countr_zero(returned.capacity)].push_back(std::move(returned));
}

}  // namespace mprud::preload
