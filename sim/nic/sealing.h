// Lets a simulated NIC see through the sealed device in front of it.
//
// That device sends from buffers of its own, so checkers would lose track of whose bytes a datagram
// carries. This remembers what each buffer stands for. It also charges a core for every byte that
// is encrypted or decrypted, as for a copy.

#ifndef MPRUD_SIM_NIC_SEALING_H_
#define MPRUD_SIM_NIC_SEALING_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "backends/sealed/options.h"
#include "sim/nic/datagram.h"
#include "sim/nic/observer.h"

namespace mprud::sim {

struct NicState;

class Sealing final : public sealed::Observer {
 public:
  struct Clear {
    uint32_t front_bytes = 0;
    std::array<Source, verbs::kMaxEntries> sources{};
  };

  explicit Sealing(NicState& nic) : nic_(&nic) {}

  void OnSealed(const verbs::SendRequest& clear, std::span<const std::byte> sealed) override;
  void OnOpening(std::span<const std::byte> landed) override;
  void OnWiped(std::span<const std::byte> slot) override;

  // A sealed chunk has landed. Until it is opened, those are not the bytes of its message.
  void OnLanded(const NicWrite& write);

  const Clear* ClearOf(const std::byte* sealed) const {
    const auto found = clear_.empty() ? clear_.end() : clear_.find(sealed);
    return found != clear_.end() ? &found->second : nullptr;
  }

  // For a process that has gone.
  void Forget() {
    clear_.clear();
    unopened_.clear();
  }

 private:
  NicState* nic_;
  std::unordered_map<const std::byte*, Clear> clear_;
  std::unordered_map<const std::byte*, NicWrite> unopened_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_SEALING_H_
