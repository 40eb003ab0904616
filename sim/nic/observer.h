// What a checker sees of a simulated NIC: every access to host memory, and every misuse.
//
// An observer may call the NIC's const methods, and nothing else of it.

#ifndef MPRUD_SIM_NIC_OBSERVER_H_
#define MPRUD_SIM_NIC_OBSERVER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "sim/nic/datagram.h"

namespace mprud::sim {

// A piece of an arriving datagram that lies in one scatter entry and came from one gather entry.
struct NicWrite {
  std::span<const std::byte> destination;
  bool grh = false;

  // Where the sending NIC read the first of these bytes, and their label. Null for the GRH, and
  // for bytes that the network added. Compare the address, never read it.
  const std::byte* source = nullptr;
  Label label;
};

// The NIC's user broke a rule of the device abstraction.
struct Violation {
  enum class Kind : uint8_t {
    kDestroyedInUse,  // An address handle, region or completion queue that was still needed.
    kOutsideRegion,   // An entry that its key does not cover, or may not write.
    kCompletionOverrun,
    kZeroFlowLabel,
    kPrivilegedQKey,
    kBadRequest,  // Such as too many entries, or an address handle of another port.
  };

  Kind kind;
  std::string message;  // Holds no memory address, so it is the same in every run.
};

class NicObserver {
 public:
  virtual ~NicObserver() = default;

  // The NIC is reading one gather entry for a datagram that leaves now.
  virtual Label OnRead(std::span<const std::byte> /*bytes*/) { return {}; }

  // The NIC is about to write. The pieces of a datagram come in order, the GRH first.
  virtual void OnWrite(const NicWrite& /*write*/) {}

  // The processor has copied to a hollow buffer, where no bytes can show it.
  virtual void OnHollowCopy(std::span<const std::byte> /*destination*/) {}

  virtual void OnViolation(const Violation& /*violation*/) {}
};

// What a checker may ask of a NIC.
class ObservedNic {
 public:
  virtual ~ObservedNic() = default;

  // May be null. It must stay alive while it is set.
  virtual void set_observer(NicObserver* observer) = 0;

  // Whether a posted receive, or a send that the NIC may yet read, overlaps `bytes`.
  virtual bool ReceivePointsInto(std::span<const std::byte> bytes) const = 0;
  virtual bool SendPointsInto(std::span<const std::byte> bytes) const = 0;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_OBSERVER_H_
