// The copier of an endpoint on a simulated NIC. Every byte costs the host's processor its time.

#ifndef MPRUD_SIM_NIC_SIM_COPIER_H_
#define MPRUD_SIM_NIC_SIM_COPIER_H_

#include "core/placement/copier.h"

namespace mprud::sim {

struct NicState;

class SimCopier final : public HostCopier {
 public:
  explicit SimCopier(NicState& nic) : nic_(&nic) {}

  void Copy(Memory to, Memory from, size_t bytes) override {
    if (Account(to, from, bytes)) HostCopier::Copy(to, from, bytes);
  }
  void Publish(Memory to, Memory from, size_t bytes) override {
    if (Account(to, from, bytes)) HostCopier::Publish(to, from, bytes);
  }

 private:
  // Returns whether there are real bytes to copy.
  bool Account(Memory to, Memory from, size_t bytes);

  NicState* nic_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_SIM_COPIER_H_
