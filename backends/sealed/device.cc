#include "backends/sealed/device.h"

#include <string>
#include <utility>

#include "backends/sealed/keyring.h"
#include "backends/sealed/queues.h"
#include "core/wire/sealed.h"

namespace mprud::sealed {
namespace {

static_assert(wire::kSealBytes + wire::kMinMtu + sizeof(wire::Hello) <= kLeastPortMtu);

Error TooShort(const std::string& what, uint32_t mtu, uint32_t least) {
  return {Code::kInvalidArgument, what + " is " + std::to_string(mtu) + "; with a key it must be " +
                                      std::to_string(least) + " or more"};
}

class Wrapper final : public Device {
 public:
  Wrapper(verbs::Device& below, Options options)
      : options_(std::move(options)),
        info_(below.info()),
        keyring_(options_, info_),
        common_{below, keyring_, options_.observer, options_.random()} {
    for (verbs::PortInfo& port : info_.ports) port.mtu -= wire::kSealBytes;
  }

  const verbs::DeviceInfo& info() const override { return info_; }

  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access) override {
    return common_.below.Register(bytes, access);
  }

  Result<std::unique_ptr<verbs::CompletionQueue>> CreateCompletionQueue(uint32_t depth) override {
    auto below = common_.below.CreateCompletionQueue(depth);
    if (!below.ok()) return below;
    return {std::make_unique<CompletionQueue>(common_, *std::move(below), depth)};
  }

  Result<std::unique_ptr<verbs::QueuePair>> CreateQueuePair(
      const verbs::QueuePairConfig& config) override {
    return QueuePair::Create(common_, config);
  }

  Result<std::unique_ptr<verbs::AddressHandle>> CreateAddressHandle(
      const verbs::Route& route) override {
    auto below = common_.below.CreateAddressHandle(route);
    if (!below.ok()) return below;
    return {std::make_unique<AddressHandle>(*std::move(below), route)};
  }

  size_t PollEvents(std::span<verbs::DeviceEvent> out) override {
    size_t kept = 0;
    for (verbs::DeviceEvent& event : out.first(common_.below.PollEvents(out))) {
      if (!keyring_.Translate(event)) continue;
      if (event.kind == verbs::DeviceEvent::Kind::kPortUp) info_.ports[event.port].active = true;
      if (event.kind == verbs::DeviceEvent::Kind::kPortDown) info_.ports[event.port].active = false;
      out[kept++] = event;
    }
    return kept;
  }

  void Adopt(uint32_t ticket, uint32_t index, uint32_t token) override {
    keyring_.Adopt(ticket, index, token);
  }
  void Bind(verbs::AddressHandle& handle, uint32_t index, uint32_t token) override {
    static_cast<AddressHandle&>(handle).Bind(keyring_.FindOrBegin(index, token));
  }
  void BindToRequest(verbs::AddressHandle& handle, uint32_t ticket) override {
    static_cast<AddressHandle&>(handle).Bind(keyring_.OfRequest(ticket));
  }
  void Lend(verbs::QueuePair& lane, uint32_t index) override {
    static_cast<QueuePair&>(lane).Lend(keyring_.OfConnection(index));
  }
  void End(uint32_t index) override { keyring_.End(index); }

 private:
  Options options_;
  verbs::DeviceInfo info_;
  Keyring keyring_;
  Common common_;
};

}  // namespace

Status Device::LeaveRoom(std::optional<uint32_t>& mtu) {
  constexpr uint32_t kLeast = wire::kMinMtu + wire::kSealBytes;
  if (!mtu) return {};
  if (*mtu < kLeast) return TooShort("the MTU", *mtu, kLeast);
  *mtu -= wire::kSealBytes;
  return {};
}

Result<std::unique_ptr<Device>> Wrap(verbs::Device& below, Options options) {
  if (options.key.empty()) return Error{Code::kInvalidArgument, "the key is empty; give one"};
  if (below.info().max_receive_entries < 2) {
    return Error{Code::kInvalidArgument,
                 "the device has one scatter entry; a key needs two, to keep tags out of buffers"};
  }
  for (const verbs::PortInfo& port : below.info().ports) {
    if (port.mtu < kLeastPortMtu) return TooShort("a port's MTU", port.mtu, kLeastPortMtu);
  }
  return {std::make_unique<Wrapper>(below, std::move(options))};
}

}  // namespace mprud::sealed
