// Buffers that have addresses and no bytes, for a run with `payload: none`.
//
// Their addresses lie where no process can have memory. The NIC and the copier know them by that,
// and leave the bytes out. Any other access is a fault, so nothing can come to depend on what they
// hold.

#ifndef MPRUD_SIM_NIC_HOLLOW_H_
#define MPRUD_SIM_NIC_HOLLOW_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace mprud::sim {

inline constexpr uintptr_t kFirstHollowAddress = uintptr_t{1} << 62;
inline constexpr uint64_t kHollowBytes = uint64_t{1} << 62;

inline bool IsHollow(const std::byte* address) {
  return reinterpret_cast<uintptr_t>(address) >= kFirstHollowAddress;
}
inline bool IsHollow(std::span<const std::byte> bytes) { return IsHollow(bytes.data()); }

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_HOLLOW_H_
