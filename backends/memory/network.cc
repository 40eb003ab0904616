#include "backends/memory/network.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "backends/memory/key_table.h"
#include "backends/memory/queue_pair.h"

namespace mprud::memory {
namespace {

constexpr uint32_t kMaxQueueDepth = 1 << 16;
constexpr uint32_t kFirstHost = 0x0a000001;  // 10.0.0.1.
constexpr uint32_t kReservedQueuePairs = 2;  // Numbers 0 and 1 are for management.

class MemoryRegion final : public verbs::MemoryRegion {
 public:
  MemoryRegion(std::span<const std::byte> bytes, uint32_t key, KeyTable& keys)
      : verbs::MemoryRegion(bytes, key), keys_(keys) {}
  ~MemoryRegion() override { keys_.Remove(key()); }

 private:
  KeyTable& keys_;
};

Error NoSuchPort(uint32_t port) {
  return {Code::kInvalidArgument,
          "the in-memory device has no port " + std::to_string(port) + "; use port 0"};
}

class Device final : public verbs::Device {
 public:
  Device(Wire& wire, uint32_t host) : wire_(wire), host_(host) {
    info_.ports.push_back(
        {.mtu = kMtu, .rate = kPortRate, .addresses = {{.gid = verbs::GidFromIpv4(host)}}});
    info_.max_queue_depth = kMaxQueueDepth;
  }

  const verbs::DeviceInfo& info() const override { return info_; }

  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access) override {
    const std::optional<uint32_t> key = keys_.Add(bytes, access);
    if (!key) {
      return Error{Code::kExhausted, "all " + std::to_string(KeyTable::kCapacity) +
                                         " memory regions are in use; register fewer, larger ones"};
    }
    return {std::make_unique<MemoryRegion>(bytes, *key, keys_)};
  }

  Result<std::unique_ptr<verbs::CompletionQueue>> CreateCompletionQueue(uint32_t depth) override {
    return {std::make_unique<CompletionQueue>(depth, wire_.counters)};
  }

  Result<std::unique_ptr<verbs::QueuePair>> CreateQueuePair(
      const verbs::QueuePairConfig& config) override {
    if (config.port != 0) return NoSuchPort(config.port);
    const uint32_t depth = std::max(config.send_depth, config.receive_depth);
    if (depth > kMaxQueueDepth) {
      return Error{Code::kInvalidArgument, "a queue's depth is " + std::to_string(depth) +
                                               "; ask for at most " +
                                               std::to_string(kMaxQueueDepth)};
    }
    if (config.send_completions == nullptr || config.receive_completions == nullptr) {
      return Error{Code::kInvalidArgument, "a queue pair lacks a completion queue; give it both"};
    }
    return {std::make_unique<QueuePair>(wire_, keys_, host_, config)};
  }

  Result<std::unique_ptr<verbs::AddressHandle>> CreateAddressHandle(
      const verbs::Route& route) override {
    if (route.port != 0) return NoSuchPort(route.port);
    auto handle = std::make_unique<AddressHandle>();
    handle->host = verbs::Ipv4FromGid(route.destination.gid).value_or(0);
    verbs::WriteGrh({route.source.gid, route.destination.gid}, kMtu, handle->grh);
    return {std::move(handle)};
  }

  // The port never goes down.
  size_t PollEvents(std::span<verbs::DeviceEvent> /*out*/) override { return 0; }

 private:
  KeyTable keys_;
  Wire& wire_;
  uint32_t host_;
  verbs::DeviceInfo info_;
};

}  // namespace

Network::Network(Bulk bulk) : wire_(std::make_unique<Wire>()) {
  wire_->bulk = bulk;
  wire_->queue_pairs.resize(kReservedQueuePairs);
}

Network::~Network() = default;

std::unique_ptr<verbs::Device> Network::AddDevice() {
  return std::make_unique<Device>(*wire_, kFirstHost + devices_++);
}

void Network::Deliver() {
  for (QueuePair* queue_pair : wire_->sending) queue_pair->Transmit();
  wire_->sending.clear();
}

const NetworkCounters& Network::counters() const { return wire_->counters; }

}  // namespace mprud::memory
