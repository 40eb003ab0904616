// Everything that the processor does to messages' bytes.
//
// Most bytes go from the NIC straight to their place. The rest are copied: small messages, chunks
// that landed in a wrong slot, and writes to a region that allows no zero copy. All of that goes
// through this interface, so that one class decides how memory is reached, and what that costs.

#ifndef MPRUD_CORE_PLACEMENT_COPIER_H_
#define MPRUD_CORE_PLACEMENT_COPIER_H_

#include <cstddef>
#include <cstdint>

#include "core/placement/memory.h"

namespace mprud {

class Copier {
 public:
  virtual ~Copier() = default;

  // The two do not overlap. With no bytes, either may be null.
  virtual void Copy(Memory to, Memory from, size_t bytes) = 0;

  // The same for the end of a write. Programs poll its last byte or word from another thread, and
  // then read the rest, so that lands after everything else.
  virtual void Publish(Memory to, Memory from, size_t bytes) = 0;

  // Each returns the word that it found, which is aligned. They are atomic for the owner's threads
  // too, and for other endpoints that expose the same memory.
  virtual uint64_t FetchAdd(Memory word, uint64_t operand) = 0;
  virtual uint64_t CompareSwap(Memory word, uint64_t expected, uint64_t operand) = 0;
};

// For the host's ordinary memory.
class HostCopier : public Copier {
 public:
  void Copy(Memory to, Memory from, size_t bytes) override;
  void Publish(Memory to, Memory from, size_t bytes) override;
  uint64_t FetchAdd(Memory word, uint64_t operand) override;
  uint64_t CompareSwap(Memory word, uint64_t expected, uint64_t operand) override;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PLACEMENT_COPIER_H_
