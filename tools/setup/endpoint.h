// The endpoint of a run of `mprud`, which it opens through the public API as any program would.

#ifndef MPRUD_TOOLS_SETUP_ENDPOINT_H_
#define MPRUD_TOOLS_SETUP_ENDPOINT_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "backends/os/device.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/placement/placement.h"
#include "frontends/include/mprud/mprud.h"

namespace mprud::setup {

inline constexpr Duration kDefaultPeerTimeout =
    std::chrono::milliseconds(MPRUD_DEFAULT_PEER_TIMEOUT_MS);

// How many operations may be open on it.
inline constexpr uint32_t kOperations = 8192;

struct CloseEndpoint {
  void operator()(mprud_endpoint* endpoint) const { mprud_endpoint_close(endpoint); }
};
using OwnedEndpoint = std::unique_ptr<mprud_endpoint, CloseEndpoint>;

// What the two sides have agreed on.
struct Agreed {
  uint32_t paths = 4;
  uint32_t mtu = 0;  // Zero for that of the device.
  Placement placement = Placement::kAuto;
  Duration peer_timeout = kDefaultPeerTimeout;
  std::string key{};  // Of this exchange alone. Empty for the user's, if there is one.
};

// For one connection.
Result<OwnedEndpoint> OpenEndpoint(const os::DeviceOptions& device, const Agreed& agreed);

// Zero if the connection has gone.
uint64_t CounterOf(mprud_endpoint* endpoint, mprud_connection connection, const char* name);

// Of a call that has just returned this.
Status StatusOfCall(int status);

Code CodeOf(const mprud_event& event);

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_ENDPOINT_H_
