// The set-up exchange, from a hello to an open connection. Both sides take the same steps after the
// first. None prints, and none tells the peer of its failure: give that to Channel::Fail().

#ifndef MPRUD_TOOLS_SETUP_EXCHANGE_H_
#define MPRUD_TOOLS_SETUP_EXCHANGE_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/open/open.h"
#include "backends/os/device.h"
#include "core/base/result.h"
#include "frontends/include/mprud/mprud.h"
#include "tools/setup/channel.h"
#include "tools/setup/messages.h"
#include "tools/setup/path_probe.h"

namespace mprud::setup {

// What this side brings.
struct Means {
  os::DeviceOptions device;
  backends::Choices choices;
  std::optional<uint32_t> mtu;  // The most payload in a datagram.
  decltype(&backends::Open) open = backends::Open;
};

struct LinkPath {
  os::Candidate local;
  os::Candidate remote;
  ProbeResult out;
  uint32_t largest_in = 0;

  // In both directions. Zero for a dead path.
  uint32_t largest() const { return std::min(out.largest, largest_in); }
};

// A device, and what its paths to the peer were found to carry.
struct Link {
  backends::Backend backend = backends::Backend::kUdp;
  os::DeviceOptions device;  // With the addresses that were paired.
  std::string device_name;
  std::vector<LinkPath> paths;
  bool named_addresses = false;  // By either side.
  bool is_direct = false;        // No proxy has passed the TCP connection on.
  std::string trouble;           // The last thing that the device refused during the probe.
  uint32_t mtu = 0;              // What every live path carries. Zero if all are dead.
  std::string notice;            // For the user, if this side gave up its RDMA device.
};

// For seeds and nonces.
uint64_t DrawSeed();

// The client's first step, and the server's once it has the client's hello.
Result<Link> Call(Channel& channel, const Means& means, const Terms& terms);
Result<Link> Answer(Channel& channel, const Means& means, const Hello& hello);

// What to check when a path carries nothing.
std::string AdviseOnDeadPath(backends::Backend backend);
Status RequireLivePath(const Link& link);

// Gives the peer the address of this side's endpoint, and returns that of the peer's.
Result<std::string> SwapAddresses(Channel& channel, const Link& link, const std::string& own);

// Connects the two endpoints, each opened on its side's link. Returns when both have seen
// MPRUD_CONNECTED, and the channel is needed no more.
Result<mprud_connection> Join(Channel& channel, const Link& link, mprud_endpoint* endpoint,
                              mprud_queue* queue, uint64_t nonce);

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_EXCHANGE_H_
