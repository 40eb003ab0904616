// The memory of a run's users' buffers. Every byte holds kPoison until it is written, and a page
// costs nothing until then, so flows that have not begun or have ended take no memory.
//
// It is many private mappings of one small file of poison, which the kernel copies on a write.

#ifndef MPRUD_SIM_CHECK_POISONED_MEMORY_H_
#define MPRUD_SIM_CHECK_POISONED_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "core/base/result.h"

namespace mprud::sim {

class PoisonedMemory {
 public:
  // Rounds up to whole pages.
  static uint64_t InPages(uint64_t bytes);

  static Result<std::unique_ptr<PoisonedMemory>> Create(uint64_t bytes);
  ~PoisonedMemory();

  PoisonedMemory(const PoisonedMemory&) = delete;
  PoisonedMemory& operator=(const PoisonedMemory&) = delete;

  // Whole pages. Empty if too few are left.
  std::span<std::byte> Take(uint64_t bytes);

  // Fills bytes that were taken with kPoison again, and frees the pages among them.
  static void Restore(std::span<std::byte> bytes);

 private:
  explicit PoisonedMemory(std::span<std::byte> all) : all_(all), left_(all) {}

  bool MapPoison();

  std::span<std::byte> all_;
  std::span<std::byte> left_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_POISONED_MEMORY_H_
