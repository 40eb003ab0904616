// Chooses a backend from a device's name: `udp`, RDMA devices in the syntax of NCCL_IB_HCA, or no
// name for the best RDMA device and otherwise UDP.

#ifndef MPRUD_BACKENDS_OPEN_OPEN_H_
#define MPRUD_BACKENDS_OPEN_OPEN_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/os/device.h"
#include "core/base/result.h"
#include "core/wire/format.h"

namespace mprud::backends {

enum class Backend : uint8_t { kRdma, kUdp };

// What each backend could use. With addresses in the options, a list holds exactly those, in their
// order, or is empty. At least one list is not empty.
struct Choices {
  Backend best() const { return rdma.empty() ? Backend::kUdp : Backend::kRdma; }

  std::vector<os::Candidate> rdma;
  std::vector<os::Candidate> udp;
  bool named = false;  // The user asked for one backend, and the other's list is empty.
  std::string notice;  // For the user, if the best is UDP for want of RDMA, or NICs are left out.
  std::string one_route;  // A warning, if all paths over RDMA would take one route.
};

// False if the options ask for the other backend, by its name or by an RDMA port or GID index.
bool Allows(const os::DeviceOptions& options, Backend backend);

os::Survey Survey(Backend backend, const os::DeviceOptions& options);

// Surveys the backends that are allowed. An error says why none can serve. A key needs more
// pinned memory, so a memlock limit may then allow fewer NICs.
Result<Choices> Choose(const os::DeviceOptions& options, bool has_key = false);

Result<std::unique_ptr<os::Device>> Open(Backend backend, const os::DeviceOptions& options);

// "udp", or the ports of these candidates: "mlx5_0:1,mlx5_1:1".
std::string NameDevice(Backend backend, std::span<const os::Candidate> candidates);

// How many times over registered memory is pinned: once for each NIC, and never for UDP.
uint32_t CountPins(Backend backend, std::span<const os::Candidate> candidates);

// Enough to cover a fabric if all the addresses spread, or else one for each pair and at least
// four.
constexpr uint32_t DefaultPaths(size_t pairs, bool all_spread) {
  return all_spread ? wire::kDefaultPaths : std::max(static_cast<uint32_t>(pairs), 4U);
}

}  // namespace mprud::backends

#endif  // MPRUD_BACKENDS_OPEN_OPEN_H_
