#include "frontends/c/pools.h"

#include <algorithm>

#include "backends/os/locked_memory.h"
#include "core/wire/format.h"

namespace mprud::library {
namespace {

constexpr uint32_t kMostHalvings = 5;
constexpr uint32_t kFewPaths = 8;  // Where memory is short, any more share their lanes.

// Twice what one connection can hold on any port, so that one is ready when another is flushed.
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

uint32_t Halve(uint32_t size, uint32_t halvings, uint32_t least) {
  return std::max(size >> halvings, least);
}

void SizePools(const verbs::DeviceInfo& info, uint32_t bulk_connections, uint32_t halvings,
               EndpointConfig& config) {
  const EndpointConfig full;
  const uint32_t least_lanes = CountLanes(info, config.paths);
  config.lanes = Halve(full.lanes, halvings, CountLanes(info, std::min(config.paths, kFewPaths)));
  config.lane_depth = Halve(full.lane_depth, halvings, 64);
  config.slots = Halve(full.slots, halvings, 512);
  config.shared_depth = Halve(full.shared_depth, halvings, 32);
  config.send_depth = Halve(full.send_depth, halvings, 32);
  config.buffers = Halve(full.buffers, halvings, 64);
  if (bulk_connections == 0 || bulk_connections >= full.lanes) return;
  config.lanes = std::min(config.lanes, bulk_connections * least_lanes);
  config.slots =
      std::min(config.slots, bulk_connections * config.lane_depth * wire::LaneCount(config.paths));
}

}  // namespace

// What a NIC pins for its queues is known only by trying.
Result<std::unique_ptr<Endpoint>> CreateWithinLimit(verbs::Device& device, uint32_t pins,
                                                    std::optional<size_t> limit,
                                                    uint32_t bulk_connections,
                                                    EndpointConfig& config) {
  const verbs::DeviceInfo& info = device.info();
  const auto resize = [&](uint32_t halvings) {
    SizePools(info, bulk_connections, halvings, config);
  };
  resize(0);
  if (pins == 0 || !limit) return Endpoint::Create(device, config);

  const size_t budget = *limit / 8 * 5;
  for (uint32_t halvings = 0; halvings < kMostHalvings; resize(++halvings)) {
    size_t buffer_bytes = size_t{config.buffers} * config.mtu.value_or(info.ports.front().mtu);
    for (const verbs::PortInfo& port : info.ports) buffer_bytes += config.shared_depth * port.mtu;
    if (buffer_bytes * pins > budget) continue;
    Result<std::unique_ptr<Endpoint>> endpoint = Endpoint::Create(device, config);
    if (endpoint.ok() && os::PinnedBytes() <= budget) return endpoint;
  }
  return Endpoint::Create(device, config);
}

size_t RoomToRegister(uint32_t pins, std::optional<size_t> limit) {
  if (pins == 0 || !limit) return SIZE_MAX;
  // Each buffer is pinned in whole pages.
  constexpr size_t kRounding = size_t{64} * 1024;
  const size_t room = (*limit - std::min(*limit, os::PinnedBytes())) / pins;
  return room - std::min(room, kRounding);
}

}  // namespace mprud::library
