// Which of this host's addresses the UDP backend would use.

#ifndef MPRUD_BACKENDS_UDP_SURVEY_H_
#define MPRUD_BACKENDS_UDP_SURVEY_H_

#include <cstdint>
#include <vector>

#include "backends/os/device.h"

namespace mprud::udp {

// The addresses named, or else those found, best first. One that no interface has is left for
// the kernel to refuse.
Result<std::vector<os::Candidate>> ListCandidates(const os::DeviceOptions& options);

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_SURVEY_H_
