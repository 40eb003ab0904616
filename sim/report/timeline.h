// What happened when: links that failed and were repaired, hosts that paused or restarted, and
// the paths that the transport says it left and used again.

#ifndef MPRUD_SIM_REPORT_TIMELINE_H_
#define MPRUD_SIM_REPORT_TIMELINE_H_

#include <string>
#include <vector>

#include "core/base/units.h"
#include "sim/report/report.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {

struct Moment {
  Duration at{};
  std::string text;
  bool fault = true;  // Or else the transport's answer to one.
};

// In order of time. What befell several links or hosts at one instant is one moment.
std::vector<Moment> BuildTimeline(const Report& report, const Topology& topology);

}  // namespace mprud::sim

#endif  // MPRUD_SIM_REPORT_TIMELINE_H_
