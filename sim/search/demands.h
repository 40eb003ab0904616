// What may fairly be demanded of the transport in a random scenario: that everything finishes
// after the faults have healed, and that no message fails without a cause.
//
// The demands follow from the rest of the scenario, so they stay fair while it is shrunk.

#ifndef MPRUD_SIM_SEARCH_DEMANDS_H_
#define MPRUD_SIM_SEARCH_DEMANDS_H_

#include "core/base/units.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

Rate SlowestRate(const Topology& topology);

// Across the fabric and back, for a full datagram and empty queues.
Duration RoundTrip(const FabricSpec& fabric);

// The same with the work that it costs the hosts.
Duration RoundTrip(const Scenario& scenario);

// The shortest peer_timeout that the scenario's passing faults give no excuse to reach.
Duration SafePeerTimeout(const Scenario& scenario);

// Whether the faults that never end leave a way between any two hosts, which the transport can
// find.
bool LeavesAPath(const Scenario& scenario);

// Whether a host's peers may have to give its process up.
bool LosesAPeer(const FaultSpec& fault);

// Whether the fault hits a host that starts the operations of a flow.
bool HitsASender(const Scenario& scenario, const FaultSpec& fault);

// Whether every flow can come to an end: a path is left, and no sender is paused for ever.
bool CanFinish(const Scenario& scenario);

// Sets `limit` and `expect`.
void SetDemands(Scenario& scenario);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_SEARCH_DEMANDS_H_
