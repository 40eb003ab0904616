#include "backends/memory/network.h"

#include <utility>

#include "backends/memory/queue_pair.h"

namespace mprud::memory {
namespace {

constexpr uint32_t kFirstHost = 0x0a000001;  // 10.0.0.1.
constexpr uint32_t kReservedQueuePairs = 2;  // Numbers 0 and 1 are for management.

class Device final : public verbs::Device {
 public:
  Device(Wire& wire, uint32_t host) : wire_(wire), host_(host) {
    info_.ports.push_back(
        {.mtu = kMtu, .rate = kPortRate, .addresses = {{.gid = verbs::GidFromIpv4(host)}}});
    info_.max_queue_depth = soft::kMaxQueueDepth;
  }

  const verbs::DeviceInfo& info() const override { return info_; }

  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access) override {
    return keys_.Register(bytes, access);
  }

  Result<std::unique_ptr<verbs::CompletionQueue>> CreateCompletionQueue(uint32_t depth) override {
    return {std::make_unique<soft::CompletionQueue>(depth, wire_.counters.completions_lost)};
  }

  Result<std::unique_ptr<verbs::QueuePair>> CreateQueuePair(
      const verbs::QueuePairConfig& config) override {
    if (const Status status = soft::Check(config, info_); !status.ok()) return status.error();
    return {std::make_unique<QueuePair>(wire_, keys_, host_, config)};
  }

  Result<std::unique_ptr<verbs::AddressHandle>> CreateAddressHandle(
      const verbs::Route& route) override {
    if (const Status status = soft::CheckPort(route.port, info_); !status.ok()) {
      return status.error();
    }
    auto handle = std::make_unique<AddressHandle>();
    handle->host = verbs::Ipv4FromGid(route.destination.gid).value_or(0);
    verbs::WriteGrh({route.source.gid, route.destination.gid}, kMtu, handle->grh);
    return {std::move(handle)};
  }

  // The port never goes down.
  size_t PollEvents(std::span<verbs::DeviceEvent> /*out*/) override { return 0; }

 private:
  soft::KeyTable keys_;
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
