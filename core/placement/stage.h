// Where one sending queue pair keeps the payloads that its device cannot read for itself.
//
// Each place of the queue has a buffer here. A request that takes a place finds its buffer free,
// since the request that had the place before has completed.

#ifndef MPRUD_CORE_PLACEMENT_STAGE_H_
#define MPRUD_CORE_PLACEMENT_STAGE_H_

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "core/base/result.h"
#include "core/placement/copier.h"
#include "core/verbs/device.h"

namespace mprud {

class Stage {
 public:
  bool is_open() const { return region_ != nullptr; }

  // Slow, unless it is open already.
  Status Open(verbs::Device& device, uint32_t depth, uint32_t mtu) {
    if (is_open()) return {};
    depth_ = depth;
    mtu_ = mtu;
    const size_t bytes = size_t{depth} * mtu;
    buffers_ = std::make_unique_for_overwrite<std::byte[]>(bytes);  // NOLINT(*-avoid-c-arrays)
    auto region = device.Register({buffers_.get(), bytes}, verbs::Access::kReadOnly);
    if (!region.ok()) return region.error();
    region_ = *std::move(region);
    return {};
  }

  // Points the requests at copies, which are then due. `number` counts those before them.
  [[gnu::noinline]] void Fetch(std::span<verbs::SendRequest> requests, uint64_t number,
                               Copier& copier) {
    for (verbs::SendRequest& request : requests) {
      const Memory copy(&buffers_[number++ % depth_ * mtu_], region_->key());
      if (request.entry_count == 0) continue;
      verbs::SendEntry& payload = request.entries[request.entry_count - 1];
      const Memory original = Memory::Of(payload);
      if (!original.is_staged()) continue;
      assert(payload.length <= mtu_);
      copier.Copy(copy, original, payload.length);
      payload = copy.ToSend(payload.length);
    }
  }

 private:
  uint32_t depth_ = 0;
  uint32_t mtu_ = 0;
  std::unique_ptr<std::byte[]> buffers_;  // NOLINT(*-avoid-c-arrays): untouched until used.
  std::unique_ptr<verbs::MemoryRegion> region_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_STAGE_H_
