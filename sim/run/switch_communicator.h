// An all-reduce that the switches carry out. It makes the inputs, and compares every byte of the
// results.

#ifndef MPRUD_SIM_RUN_SWITCH_COMMUNICATOR_H_
#define MPRUD_SIM_RUN_SWITCH_COMMUNICATOR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "sim/fabric/fabric.h"
#include "sim/fabric/reducer.h"
#include "sim/run/communicator.h"

namespace mprud::sim {

class SwitchCommunicator final : public Communicator, public ReductionUser {
 public:
  // `on_change` is called whenever the run may have made progress.
  SwitchCommunicator(Group members, Fabric& fabric, std::function<void()> on_change);

  void Abandon() override;
  void Observe(Time origin, std::vector<FlowOutcome>& flows) const override;

  void Fill(uint32_t rank, uint64_t offset, std::span<std::byte> out) override;
  void OnResult(uint32_t rank, uint64_t offset, uint32_t size,
                std::span<const std::byte> bytes) override;
  void OnLost(uint32_t link, std::string_view how) override;

 private:
  struct Rank {
    uint64_t missing = 0;  // Bytes of the present result.
    Time last_delivery;
    FlowOutcome figures;
  };

  void Begin() override;

  Reducer& reducer_;
  std::function<void()> on_change_;
  std::vector<Rank> ranks_;
  uint32_t unfinished_ = 0;
  std::optional<Time> first_post_;
  std::vector<std::byte> right_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_SWITCH_COMMUNICATOR_H_
