// What --own-ground does to a scenario.

#ifndef MPRUD_SIM_SWEEP_OWN_GROUND_H_
#define MPRUD_SIM_SWEEP_OWN_GROUND_H_

#include <variant>

#include "sim/scenario/scenario.h"

namespace mprud::sim {

// Beside the baselines, a reduction in the switches needs a lossless fabric, whatever the
// transport.
inline void GiveAllTheirGround(Scenario& scenario) {
  GiveOwnGround(scenario);
  for (const JobSpec& job : scenario.jobs) {
    const auto* collective = std::get_if<Collective>(&job.work);
    if (collective != nullptr && collective->algorithm == Algorithm::kSwitch) {
      scenario.fabric.pfc = true;
    }
  }
}

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SWEEP_OWN_GROUND_H_
