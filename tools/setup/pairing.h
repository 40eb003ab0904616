// Which backend two sides use, and which address of one talks to which of the other. It is a pure
// function of the two offers, so both sides come to the same pairs, or to the same error.

#ifndef MPRUD_TOOLS_SETUP_PAIRING_H_
#define MPRUD_TOOLS_SETUP_PAIRING_H_

#include <string>
#include <vector>

#include "backends/open/open.h"
#include "backends/os/device.h"
#include "core/base/result.h"
#include "tools/setup/messages.h"

namespace mprud::setup {

struct Pair {
  os::Candidate client;
  os::Candidate server;
};

struct Pairing {
  backends::Backend backend = backends::Backend::kUdp;
  std::vector<Pair> pairs;  // 1 to 64. Path i takes pair i mod their number.
  std::string notice;       // Why a side with RDMA runs over UDP.
};

Result<Pairing> PairUp(const Offer& client, const Offer& server);

// What the client asked for, or else what the library would take. A diagnosis, which tries each
// path alone, takes few.
uint32_t CountPaths(const Terms& terms, const Pairing& pairing);

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_PAIRING_H_
