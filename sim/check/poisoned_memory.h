// The memory of a run's users' buffers. Every byte holds kPoison until it is written.

#ifndef MPRUD_SIM_CHECK_POISONED_MEMORY_H_
#define MPRUD_SIM_CHECK_POISONED_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "core/base/result.h"

namespace mprud::sim {

void FillWithPoison(std::span<std::byte> bytes);
bool IsPoison(std::span<const std::byte> bytes);

class PoisonedMemory {
 public:
  enum class Backing : uint8_t {
    // Plain memory, filled as it is taken. It is several times as fast.
    kSolid,

    // A page costs nothing until it is written, so flows that have not begun or have ended take no
    // memory. It is many private mappings of one small file of poison.
    kSparse,
    // Addresses alone, as sim/nic/hollow.h describes. Such bytes always pass for poison.
    kHollow,
  };

  // Rounds up to whole pages.
  static uint64_t InPages(uint64_t bytes);

  static Result<std::unique_ptr<PoisonedMemory>> Create(uint64_t bytes, Backing backing);
  ~PoisonedMemory();

  PoisonedMemory(const PoisonedMemory&) = delete;
  PoisonedMemory& operator=(const PoisonedMemory&) = delete;

  // Whole pages. Empty if too few are left.
  std::span<std::byte> Take(uint64_t bytes);

  // For bytes that are about to be written. It changes none of them.
  void Prepare(std::span<std::byte> bytes) const;

  // Fills bytes that were taken with kPoison again, which frees the sparse pages among them.
  void Restore(std::span<std::byte> bytes) const;

 private:
  PoisonedMemory(std::span<std::byte> all, Backing backing)
      : all_(all), left_(all), backing_(backing) {}

  bool MapPoison();

  std::span<std::byte> all_;
  std::span<std::byte> left_;
  Backing backing_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_POISONED_MEMORY_H_
