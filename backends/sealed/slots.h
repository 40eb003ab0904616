// The receives that are posted for one completion queue.
//
// A seal's header must not land in the caller's buffer, and must last until its datagram is opened.
// So each receive gets a few registered bytes of its own, for the GRH and that header, and only
// the payload goes where the core wants it. The latest to be freed is used first, being in the
// cache.

#ifndef MPRUD_BACKENDS_SEALED_SLOTS_H_
#define MPRUD_BACKENDS_SEALED_SLOTS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/base/result.h"
#include "core/verbs/device.h"
#include "core/wire/sealed.h"

namespace mprud::sealed {

class QueuePair;

class Slots {
 public:
  static constexpr uint32_t kFrontBytes = verbs::kGrhBytes + wire::kSealBytes;
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Slot {
    uint64_t id;     // The core's.
    std::byte* grh;  // Where the core wants it, or null.
    std::byte* payload;
    QueuePair* owner;
    uint32_t length;
    uint32_t uses;  // Tells a completion from before a reset.
    uint32_t next;  // Of the same queue pair, or of the free ones.
  };

  // Slow, unless it is open already.
  Status Open(verbs::Device& device, uint32_t count) {
    if (region_ != nullptr) return {};
    // NOLINTBEGIN(*-avoid-c-arrays): untouched until used.
    slots_ = std::make_unique_for_overwrite<Slot[]>(count);
    fronts_ = std::make_unique_for_overwrite<std::byte[]>(size_t{count} * kFrontBytes);
    // NOLINTEND(*-avoid-c-arrays)
    auto region =
        device.Register({fronts_.get(), size_t{count} * kFrontBytes}, verbs::Access::kWritable);
    if (!region.ok()) return region.error();
    region_ = *std::move(region);
    count_ = count;
    return {};
  }
  bool is_open() const { return region_ != nullptr; }

  // kNone if all are in use.
  uint32_t Take() {
    if (free_ != kNone) return std::exchange(free_, slots_[free_].next);
    if (ever_used_ == count_) return kNone;
    slots_[ever_used_].uses = 0;
    return ever_used_++;
  }

  void Give(uint32_t index) {
    Slot& slot = slots_[index];
    slot.uses = (slot.uses + 1) & INT32_MAX;
    slot.next = std::exchange(free_, index);
  }

  Slot& operator[](uint32_t index) { return slots_[index]; }
  std::byte* front(uint32_t index) { return &fronts_[size_t{index} * kFrontBytes]; }
  uint32_t key() const { return region_->key(); }

  // For the device below. Its top bit is clear.
  uint64_t IdOf(uint32_t index) const { return uint64_t{slots_[index].uses} << 32 | index; }

 private:
  std::unique_ptr<Slot[]> slots_;        // NOLINT(*-avoid-c-arrays)
  std::unique_ptr<std::byte[]> fronts_;  // NOLINT(*-avoid-c-arrays)
  std::unique_ptr<verbs::MemoryRegion> region_;
  uint32_t count_ = 0;
  uint32_t ever_used_ = 0;
  uint32_t free_ = kNone;
};

}  // namespace mprud::sealed

#endif  // MPRUD_BACKENDS_SEALED_SLOTS_H_
