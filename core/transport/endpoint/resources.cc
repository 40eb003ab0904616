#include "core/transport/endpoint/resources.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

namespace mprud {
namespace {

constexpr size_t kCacheLine = 64;
constexpr uint32_t kMaxPorts = 64;
constexpr Duration kLongestCadence = std::chrono::seconds(5);

Status CheckRange(const char* name, uint64_t value, uint64_t least, uint64_t most) {
  if (value >= least && value <= most) return {};
  return Error{Code::kInvalidArgument, std::string(name) + " is " + std::to_string(value) +
                                           "; it must be from " + std::to_string(least) + " to " +
                                           std::to_string(most)};
}

Status Check(const EndpointConfig& config, const verbs::DeviceInfo& info) {
  constexpr uint32_t kMany = 1 << 24;
  constexpr Duration kLongestTimeout = std::chrono::hours(24 * 365);
  for (const Status& status : {
           CheckRange("paths", config.paths, 1, wire::kMaxPaths),
           CheckRange("peer_timeout in ns", std::max<int64_t>(config.peer_timeout.count(), 0), 1,
                      kLongestTimeout.count()),
           CheckRange("mtu", config.mtu.value_or(wire::kMinMtu), wire::kMinMtu, UINT32_MAX),
           CheckRange("lanes", config.lanes, 0, 1 << 16),
           CheckRange("lane_depth", config.lane_depth, 1, 1 << 16),
           CheckRange("slots", config.slots, 1, kMany),
           CheckRange("shared_depth", config.shared_depth, 2, 1 << 16),
           CheckRange("send_depth", config.send_depth, 4, SendQueue::kMaxDepth),
           CheckRange("buffers", config.buffers, 0, kMany),
           CheckRange("operations", config.operations, 1, kMany),
           CheckRange("served", config.served, 1, kMany),
           CheckRange("idle_after in ns",
                      std::max<int64_t>(config.idle_after.value_or(Duration(1)).count(), 0), 1,
                      kLongestTimeout.count()),
           CheckRange("transmissions", config.transmissions, 1, kMany),
           CheckRange("connections", config.connections, 1, kMany),
           CheckRange("the device's number of ports", info.ports.size(), 1, kMaxPorts),
           CheckRange("the device's number of gather entries", info.max_send_entries, 2, kMany),
           CheckRange("the device's queue depth", info.max_queue_depth,
                      Transmitter::kLeastReportDepth, UINT32_MAX),
       }) {
    if (!status.ok()) return status;
  }
  if (config.controller == nullptr) {
    return Error{Code::kInvalidArgument, "controller is null; leave it at its default"};
  }
  for (const verbs::PortInfo& port : info.ports) {
    for (const Status& status :
         {CheckRange("a port's MTU", port.mtu, wire::kMinMtu, wire::kMaxMtu),
          CheckRange("a port's number of addresses", port.addresses.size(), 1, kMany)}) {
      if (!status.ok()) return status;
    }
  }
  return {};
}

EndpointConfig FitTo(const verbs::DeviceInfo& info, EndpointConfig config) {
  if (config.placement == Placement::kScatter && info.max_receive_entries < 2) {
    config.placement = Placement::kReverse;
  }
  for (uint32_t* depth : {&config.lane_depth, &config.shared_depth, &config.send_depth}) {
    *depth = std::min(*depth, info.max_queue_depth);
  }
  return config;
}

// Ports take turns, so that a connection with few paths still uses them all.
std::vector<Contact> ListContacts(const verbs::DeviceInfo& info,
                                  const std::vector<SharedQueue>& shared_queues) {
  std::vector<Contact> contacts;
  for (size_t rank = 0; rank < wire::kMaxPaths; ++rank) {
    for (size_t port = 0; port < info.ports.size(); ++port) {
      if (rank >= info.ports[port].addresses.size() || contacts.size() == wire::kMaxPaths) continue;
      contacts.push_back({info.ports[port].addresses[rank], static_cast<uint8_t>(port),
                          shared_queues[port].number()});
    }
  }
  return contacts;
}

// Hands out stretches of one allocation, each on a cache line.
class Carver {
 public:
  static size_t Padded(size_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine; }

  explicit Carver(std::byte* memory)
      : next_(memory + (-reinterpret_cast<uintptr_t>(memory) % kCacheLine)) {}

  std::span<std::byte> Take(size_t bytes) {
    return {std::exchange(next_, next_ + Padded(bytes)), bytes};
  }

 private:
  std::byte* next_;
};

Status OpenSharedQueues(Resources& resources, Carver& carver) {
  const std::vector<verbs::PortInfo>& ports = resources.device.info().ports;
  const uint32_t depth = resources.config.shared_depth;
  resources.shared_queues.reserve(ports.size());
  for (uint32_t port = 0; port < ports.size(); ++port) {
    auto queue_pair = resources.device.CreateQueuePair(
        {.port = port,
         .q_key = wire::kSharedQKey,
         .receive_depth = depth,
         .send_completions = resources.receive_completions.get(),
         .receive_completions = resources.receive_completions.get()});
    if (!queue_pair.ok()) return queue_pair.error();
    resources.shared_queues
        .emplace_back(*std::move(queue_pair), port, ports[port].mtu,
                      carver.Take(SharedQueue::MemoryBytes(depth, ports[port].mtu)),
                      resources.region->key(), resources.counters)
        .Refill(Time{});
    resources.port_up.push_back(ports[port].active);
    resources.transmitter.SetPortUp(port, ports[port].active);
  }
  resources.address.contacts = ListContacts(resources.device.info(), resources.shared_queues);
  return {};
}

uint32_t MtuOf(const verbs::DeviceInfo& info, const EndpointConfig& config) {
  return std::min(std::ranges::min(info.ports, {}, &verbs::PortInfo::mtu).mtu,
                  config.mtu.value_or(UINT32_MAX));
}

Status OpenAll(Resources& resources) {
  verbs::Device& device = resources.device;
  const EndpointConfig& config = resources.config;
  const verbs::DeviceInfo& info = device.info();
  const auto ports = static_cast<uint32_t>(info.ports.size());
  const uint32_t mtu = resources.address.mtu;

  const size_t buffer_bytes = config.buffers * BufferPool::Stride(mtu);
  size_t bytes =
      kCacheLine + LanePool::ScratchBytes(config.lanes) + buffer_bytes + Carver::Padded(mtu);
  for (const verbs::PortInfo& port : info.ports) {
    bytes += SharedQueue::MemoryBytes(config.shared_depth, port.mtu);
  }
  // NOLINTNEXTLINE(*-avoid-c-arrays)
  resources.memory = std::make_unique_for_overwrite<std::byte[]>(bytes);
  auto region = device.Register({resources.memory.get(), bytes}, verbs::Access::kWritable);
  if (!region.ok()) return region.error();
  resources.region = *std::move(region);
  const uint32_t key = resources.region->key();
  Carver carver(resources.memory.get());
  resources.buffers = std::make_unique<BufferPool>(carver.Take(buffer_bytes), key, mtu);
  const std::span<std::byte> padding = carver.Take(mtu);
  std::ranges::fill(padding, std::byte{0});
  resources.padding = padding.data();

  // Twice over, for completions from before a reset that have not yet been polled.
  auto completions = device.CreateCompletionQueue(2 * (config.slots + ports * config.shared_depth));
  if (!completions.ok()) return completions.error();
  resources.receive_completions = *std::move(completions);

  // The shared queues come first, so that a software device numbers them alike in every endpoint.
  Status status = OpenSharedQueues(resources, carver);
  if (status.ok()) status = resources.transmitter.Open(0);
  if (!status.ok()) return status;

  const std::span<std::byte> scratch = carver.Take(LanePool::ScratchBytes(config.lanes));
  std::ranges::fill(scratch, std::byte{0});
  return resources.lanes.Open(device, {config.lanes, config.lane_depth, config.slots},
                              *resources.receive_completions, *resources.buffers, scratch.data());
}

}  // namespace

Resources::Resources(verbs::Device& opened, const EndpointConfig& checked)
    : device(opened),
      config(checked),
      cadence(std::min(config.peer_timeout, kLongestCadence)),
      attention(config.peer_timeout),
      address{.mtu = MtuOf(device.info(), config)},
      random(config.seed),
      operations(config.operations),
      served(config.served),
      transmissions(config.transmissions),
      claims(config.served),
      transmitter(device,
                  {static_cast<uint32_t>(device.info().ports.size()), config.paths,
                   config.send_depth, address.mtu},
                  counters),
      lanes(random, counters) {}

Result<std::unique_ptr<Resources>> Resources::Open(verbs::Device& device,
                                                   const EndpointConfig& config) {
  if (const Status status = Check(config, device.info()); !status.ok()) return status.error();
  auto resources = std::make_unique<Resources>(device, FitTo(device.info(), config));
  if (const Status status = OpenAll(*resources); !status.ok()) return status.error();
  return resources;
}

}  // namespace mprud
