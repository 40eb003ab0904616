#include "backends/setup/pools.h"

#include <algorithm>

#include "backends/host/locked_memory.h"
#include "core/wire/format.h"

namespace mprud::setup {
namespace {

constexpr uint32_t kMostHalvings = 5;

// One for the connection, and some for requests that it refuses.
constexpr uint32_t kConnections = 8;

// Twice what the connection can hold on any port, so that one is ready when another is flushed.
uint32_t CountLanes(const verbs::DeviceInfo& info, uint32_t paths) {
  size_t contacts = 0;
  size_t most_on_a_port = 0;
  for (const verbs::PortInfo& port : info.ports) {
    contacts += port.addresses.size();
    most_on_a_port = std::max(most_on_a_port, port.addresses.size());
  }
  if (contacts == 0) return 0;  // The endpoint refuses such a device.
  const size_t paths_of_a_contact = (paths + contacts - 1) / contacts;
  const size_t lanes_of_a_path = wire::LaneCount(paths) / paths;
  return static_cast<uint32_t>(2 * info.ports.size() * most_on_a_port * paths_of_a_contact *
                               lanes_of_a_path);
}

void SizePools(uint32_t halvings, EndpointConfig& config) {
  const auto halve = [halvings](uint32_t size, uint32_t least) {
    return std::max(size >> halvings, least);
  };
  const EndpointConfig full;
  config.lane_depth = halve(full.lane_depth, 64);
  config.slots =
      std::min(halve(full.slots, 512), config.lane_depth * wire::LaneCount(config.paths));
  config.shared_depth = halve(full.shared_depth, 32);
  config.send_depth = halve(full.send_depth, 32);
  config.buffers = halve(full.buffers, 64);
}

}  // namespace

// What a NIC pins for its queues is known only by trying.
Result<std::unique_ptr<Endpoint>> CreateLoneEndpoint(verbs::Device& device, uint32_t pins,
                                                     std::optional<size_t> limit,
                                                     EndpointConfig& config) {
  const verbs::DeviceInfo& info = device.info();
  config.connections = kConnections;
  config.lanes = CountLanes(info, config.paths);
  SizePools(0, config);
  if (pins == 0 || !limit) return Endpoint::Create(device, config);

  const size_t budget = *limit / 8 * 5;
  for (uint32_t halvings = 0; halvings < kMostHalvings; SizePools(++halvings, config)) {
    size_t buffer_bytes = size_t{config.buffers} * config.mtu.value_or(info.ports.front().mtu);
    for (const verbs::PortInfo& port : info.ports) buffer_bytes += config.shared_depth * port.mtu;
    if (buffer_bytes * pins > budget) continue;
    Result<std::unique_ptr<Endpoint>> endpoint = Endpoint::Create(device, config);
    if (endpoint.ok() && host::PinnedBytes() <= budget) return endpoint;
  }
  return Endpoint::Create(device, config);
}

size_t RoomToRegister(uint32_t pins, std::optional<size_t> limit) {
  if (pins == 0 || !limit) return SIZE_MAX;
  // Each buffer is pinned in whole pages.
  constexpr size_t kRounding = size_t{64} * 1024;
  const size_t room = (*limit - std::min(*limit, host::PinnedBytes())) / pins;
  return room - std::min(room, kRounding);
}

}  // namespace mprud::setup
