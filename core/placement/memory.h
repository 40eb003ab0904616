// A place in memory, as the core knows it: most often in a caller's buffer.
//
// A NIC can reach memory that the processor cannot, such as a GPU's. So the core never reads or
// writes a caller's bytes itself. It only counts on from one place to another, and hands places to
// the device in work requests or to the Copier.

#ifndef MPRUD_CORE_PLACEMENT_MEMORY_H_
#define MPRUD_CORE_PLACEMENT_MEMORY_H_

#include <cstddef>
#include <cstdint>

#include "core/verbs/device.h"

namespace mprud {

class Memory {
 public:
  Memory() = default;

  // `name` is that of the region. Memory of the host's that is only ever copied needs none.
  explicit Memory(const std::byte* address, uint64_t name = 0)
      : address_(const_cast<std::byte*>(address)), name_(name) {}

  // An entry tells its space only if it is staged.
  static Memory Of(const verbs::SendEntry& entry) {
    const uint32_t space = entry.key - verbs::kStagedKey;
    return Memory(entry.address, uint64_t{space <= verbs::kMostGpus ? space : 0} << 32 | entry.key);
  }

  Memory operator+(int64_t bytes) const { return Memory(address_ + bytes, name_); }
  Memory operator-(int64_t bytes) const { return Memory(address_ - bytes, name_); }
  friend bool operator==(Memory, Memory) = default;

  verbs::SendEntry ToSend(uint32_t length) const { return {address_, length, key()}; }
  verbs::ReceiveEntry ToReceive(uint32_t length) const { return {address_, length, key()}; }

  // For comparing and aligning, and for a Copier.
  uintptr_t address() const { return reinterpret_cast<uintptr_t>(address_); }
  uint32_t key() const { return static_cast<uint32_t>(name_); }
  verbs::Space space() const { return static_cast<verbs::Space>(name_ >> 32); }

  // Only a Copier can reach it.
  bool is_staged() const { return space() != 0 && key() == verbs::kStagedKey + space(); }

 private:
  std::byte* address_;
  uint64_t name_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_MEMORY_H_
