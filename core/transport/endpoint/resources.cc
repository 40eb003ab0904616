#include "core/transport/endpoint/resources.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/wire/extensions.h"

namespace mprud {
namespace {

constexpr size_t kCacheLine = 64;
constexpr uint32_t kMaxPorts = 64;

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
           CheckRange("chunk_margin", config.chunk_margin, 0, wire::kMaxChunkMargin),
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

constexpr size_t Padded(size_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine; }

Status OpenSharedQueues(Resources& resources) {
  const std::vector<verbs::PortInfo>& ports = resources.ports.device.info().ports;
  const uint32_t depth = resources.setting.config.shared_depth;
  resources.ports.shared_queues.reserve(ports.size());
  for (uint32_t port = 0; port < ports.size(); ++port) {
    auto queue_pair = resources.ports.device.CreateQueuePair(
        {.port = port,
         .q_key = wire::kSharedQKey,
         .receive_depth = depth,
         .send_completions = resources.receive_completions.get(),
         .receive_completions = resources.receive_completions.get()});
    if (!queue_pair.ok()) return queue_pair.error();
    resources.ports.shared_queues
        .emplace_back(*std::move(queue_pair), port, ports[port].mtu,
                      resources.arena.Take(SharedQueue::MemoryBytes(depth, ports[port].mtu)),
                      resources.buffers.key(), resources.counters)
        .Refill(Time{});
    resources.ports.is_up.push_back(ports[port].active);
    resources.ports.transmitter.SetPortUp(port, ports[port].active);
  }
  resources.ports.address.contacts =
      ListContacts(resources.ports.device.info(), resources.ports.shared_queues);
  return {};
}

uint32_t MtuOf(const verbs::DeviceInfo& info, const EndpointConfig& config) {
  return std::min(std::ranges::min(info.ports, {}, &verbs::PortInfo::mtu).mtu,
                  config.mtu.value_or(UINT32_MAX));
}

Result<Resources::Arena> OpenArena(verbs::Device& device, const EndpointConfig& config) {
  const uint32_t mtu = MtuOf(device.info(), config);
  size_t bytes = Padded(LanePool::ScratchBytes(config.lanes)) +
                 config.buffers * BufferPool::Stride(mtu) + Padded(mtu);
  for (const verbs::PortInfo& port : device.info().ports) {
    bytes += SharedQueue::MemoryBytes(config.shared_depth, port.mtu);
  }
  auto* source = config.memory != nullptr ? config.memory : std::pmr::new_delete_resource();
  auto* first = static_cast<std::byte*>(source->allocate(bytes, kCacheLine));
  std::unique_ptr<std::byte, Resources::Arena::Deleter> memory(first, {source, bytes});
  auto region = device.Register({memory.get(), bytes}, verbs::Access::kWritable);
  if (!region.ok()) return region.error();

  return Resources::Arena{std::move(memory), *std::move(region), first};
}

std::byte* TakeZeros(Resources& resources, size_t bytes) {
  static constexpr std::array<std::byte, 1024> kZeros{};
  std::byte* zeros = resources.arena.Take(bytes).data();
  for (size_t done = 0; done < bytes; done += kZeros.size()) {
    resources.copier.CopyNow(Memory(zeros + done), Memory(kZeros.data()),
                             std::min(kZeros.size(), bytes - done));
  }
  return zeros;
}

Status OpenQueues(Resources& resources) {
  Ports& ports = resources.ports;
  const EndpointConfig& config = resources.setting.config;
  ports.seals = config.seals;
  ports.padding = Memory(TakeZeros(resources, ports.address.mtu), resources.buffers.key());

  // Twice over, for completions from before a reset that have not yet been polled.
  const auto count = static_cast<uint32_t>(resources.setting.device.ports.size());
  auto completions =
      ports.device.CreateCompletionQueue(2 * (config.slots + count * config.shared_depth));
  if (!completions.ok()) return completions.error();
  resources.receive_completions = *std::move(completions);

  // The shared queues come first, so that a software device numbers them alike in every endpoint.
  Status status = OpenSharedQueues(resources);
  if (status.ok()) status = ports.transmitter.Open(0);
  if (!status.ok()) return status;
  return resources.lanes.Open(ports.device, {config.lanes, config.lane_depth, config.slots},
                              *resources.receive_completions, resources.buffers,
                              TakeZeros(resources, LanePool::ScratchBytes(config.lanes)));
}

}  // namespace

void Resources::Arena::Deleter::operator()(std::byte* first) const {
  source->deallocate(first, bytes, kCacheLine);
}

// Each stretch begins on a cache line.
std::span<std::byte> Resources::Arena::Take(size_t bytes) {
  return {std::exchange(next, next + Padded(bytes)), bytes};
}

Resources::Resources(verbs::Device& device, const EndpointConfig& checked, Arena registered)
    : setting{checked, device.info()},
      arena(std::move(registered)),
      buffers(arena.Take(checked.buffers * BufferPool::Stride(MtuOf(device.info(), checked))),
              arena.region->key(), MtuOf(device.info(), checked), copier),
      ports{device,
            random,
            {.mtu = MtuOf(device.info(), checked)},
            checked.standby,
            Transmitter(device,
                        {static_cast<uint32_t>(device.info().ports.size()), checked.paths,
                         checked.send_depth, MtuOf(device.info(), checked)},
                        counters, copier)},
      receiving{setting, counters, random, operations,
                copier,  buffers,  lanes,  Regions{device, Claims(checked.served)}} {}

Result<std::unique_ptr<Resources>> Resources::Open(verbs::Device& device,
                                                   const EndpointConfig& config) {
  if (const Status status = Check(config, device.info()); !status.ok()) return status.error();
  const EndpointConfig fitted = FitTo(device.info(), config);
  Result<Arena> arena = OpenArena(device, fitted);
  if (!arena.ok()) return arena.error();
  auto resources = std::make_unique<Resources>(device, fitted, *std::move(arena));
  if (const Status status = OpenQueues(*resources); !status.ok()) return status.error();
  return resources;
}

}  // namespace mprud
