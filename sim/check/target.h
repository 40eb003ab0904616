// The memory that a flow's one-sided operations reach, as its checker sees it. The process that
// owns it is told nothing of them, so the checker looks at the bytes themselves.

#ifndef MPRUD_SIM_CHECK_TARGET_H_
#define MPRUD_SIM_CHECK_TARGET_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "sim/check/buffer_ring.h"
#include "sim/check/delivery.h"

namespace mprud::sim {

class Target {
 public:
  enum class Sight : uint8_t { kMissing, kThere, kCannotTell };

  virtual ~Target() = default;

  virtual std::span<std::byte> memory() = 0;

  // Where in memory() the message is to go, or to come from.
  virtual uint64_t Aim(uint64_t message) = 0;

  // A write ends with one of the last two: it has taken effect, or its connection is gone.
  virtual void BeginWrite(const Buffer& source, uint64_t offset) = 0;
  virtual Sight LookAtLastByte(uint64_t message) = 0;
  virtual ByteFigures FinishWrite(uint64_t message) = 0;
  virtual void AbandonWrite(uint64_t message) = 0;

  // For a write that must not take effect, from its post until its sender has let go of it.
  virtual void Forbid(const Buffer& source, uint64_t offset) = 0;
  virtual void EndForbidden(const Buffer& source) = 0;

  // Looks for strays in the range of an open write, and returns how many bytes it has looked at.
  virtual uint64_t Scan(uint64_t message) = 0;

  // A read is checked if it succeeds, and ended in any case.
  virtual void BeginRead(Buffer& sink, uint64_t offset) = 0;
  virtual ByteFigures CheckRead(const Buffer& sink) = 0;
  virtual void EndRead(uint64_t message) = 0;

  // Whether any of the flow's reads so far has named that byte of a region that flows share.
  virtual bool WasAskedFor(const std::byte* /*address*/) const { return false; }

  // For the end of a run: looks for writes that nobody asked for.
  virtual void CheckResting() = 0;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_TARGET_H_
