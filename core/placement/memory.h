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

  // `key` is that of the region. Memory that is only ever copied needs none.
  explicit Memory(const std::byte* address, uint32_t key = 0)
      : address_(const_cast<std::byte*>(address)), key_(key) {}

  Memory operator+(int64_t bytes) const { return Memory(address_ + bytes, key_); }
  Memory operator-(int64_t bytes) const { return Memory(address_ - bytes, key_); }
  friend bool operator==(Memory, Memory) = default;

  verbs::SendEntry ToSend(uint32_t length) const { return {address_, length, key_}; }
  verbs::ReceiveEntry ToReceive(uint32_t length) const { return {address_, length, key_}; }

  // For comparing and aligning, and for a Copier.
  uintptr_t address() const { return reinterpret_cast<uintptr_t>(address_); }
  uint32_t key() const { return key_; }

 private:
  std::byte* address_;
  uint32_t key_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_MEMORY_H_
