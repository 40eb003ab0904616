// MPRUD as a host's transport: the real endpoint, on the host's simulated UD NIC.

#ifndef MPRUD_SIM_RUN_MPRUD_TRANSPORT_H_
#define MPRUD_SIM_RUN_MPRUD_TRANSPORT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "core/transport/endpoint.h"
#include "sim/nic/nic.h"
#include "sim/run/transport.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

class MprudTransport final : public Transport {
 public:
  MprudTransport(Nic& nic, const EndpointConfig& config, const HostCosts& costs, MemoryKind memory,
                 bool has_key)
      : nic_(nic), config_(config), costs_(costs), memory_(memory), has_key_(has_key) {
    config_.copier = &nic.copier();
    if (has_key_) config_.memory = nullptr;
  }

  ObservedNic& nic() override { return nic_; }
  const NicCounters& nic_counters() const override { return nic_.counters(); }
  void set_on_pollable(std::function<void()> callback) override {
    nic_.set_on_pollable(std::move(callback));
  }
  bool pollable() const override { return nic_.pollable(); }
  const Processor& processor() const override { return nic_.processor(); }
  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access) override {
    return nic_.Register(bytes, access);
  }
  Result<std::unique_ptr<verbs::MemoryRegion>> RegisterBuffers(std::span<const std::byte> bytes,
                                                               verbs::Access access) override {
    if (memory_ == MemoryKind::kHost) return Register(bytes, access);
    const bool is_staged = memory_ == MemoryKind::kStaged || has_key_;
    const Status status = is_staged ? endpoint_->OpenStages() : Status();
    if (!status.ok()) return status.error();
    return nic_.RegisterGpu(bytes, access, is_staged);
  }
  Duration BusyBy(Time time) const override {
    return processor().BusyBy(time) + nic_.HelpersBusyBy(time);
  }
  void set_timed(bool timed) override { nic_.set_costs(timed ? costs_ : HostCosts::Free()); }

  void set_tracer(Tracer* tracer) override { tracer_ = tracer; }

  Status Start(uint64_t seed) override {
    config_.seed = seed;
    nic_.ForgetProcess();
    if (has_key_) {
      auto wrapped = nic_.Seal("the key of the simulated hosts", seed);
      if (!wrapped.ok()) return wrapped.error();
      config_.seals = (sealed_ = *std::move(wrapped)).get();
    }
    Result<std::unique_ptr<Endpoint>> endpoint =
        Endpoint::Create(has_key_ ? static_cast<verbs::Device&>(*sealed_) : nic_, config_);
    if (!endpoint.ok()) return endpoint.error();
    endpoint_ = *std::move(endpoint);
    endpoint_->set_tracer(tracer_);
    return {};
  }
  void Stop() override { endpoint_.reset(); }

  Result<ConnectionId> Connect(Transport& peer, std::span<const std::byte> data,
                               const ConnectionOptions& options) override {
    return endpoint_->Connect(dynamic_cast<MprudTransport&>(peer).endpoint_->address(), data,
                              options);
  }
  Status Accept(ConnectionId id, std::span<const std::byte> data,
                const ConnectionOptions& options) override {
    return endpoint_->Accept(id, data, options);
  }
  Status Reject(ConnectionId id) override { return endpoint_->Reject(id); }
  Status Close(ConnectionId id) override { return endpoint_->Close(id); }
  Status Abort(ConnectionId id) override { return endpoint_->Abort(id); }
  Status Send(ConnectionId id, std::span<const std::byte> message,
              const verbs::MemoryRegion* region, uint64_t tag) override {
    return endpoint_->Send(id, message, region, tag);
  }
  Status Receive(ConnectionId id, std::span<std::byte> buffer, const verbs::MemoryRegion* region,
                 uint64_t tag) override {
    return endpoint_->Receive(id, buffer, region, tag);
  }
  Status ReceiveShared(std::span<std::byte> buffer, const verbs::MemoryRegion* region,
                       uint64_t tag) override {
    return endpoint_->ReceiveShared(buffer, region, tag);
  }
  void CancelShared(uint64_t tag) override { endpoint_->CancelReceive(std::nullopt, tag); }
  Status Post(ConnectionId id, const Work& work) override { return endpoint_->Post(id, work); }
  Status Expose(const Exposure& exposure) override { return endpoint_->Expose(exposure); }
  void Progress(Time now) override {
    endpoint_->Rest(processor().busy_until());
    endpoint_->Progress(now);
  }
  size_t Poll(std::span<Event> out) override { return endpoint_->Poll(out); }
  Time next_deadline() const override { return endpoint_->next_deadline(); }
  Result<ConnectionInfo> Inspect(ConnectionId id) const override { return endpoint_->Inspect(id); }
  EndpointCounters counters() const override { return endpoint_->counters(); }

 private:
  Nic& nic_;
  EndpointConfig config_;
  HostCosts costs_;
  MemoryKind memory_;
  bool has_key_;
  std::unique_ptr<sealed::Device> sealed_;
  std::unique_ptr<Endpoint> endpoint_;
  Tracer* tracer_ = nullptr;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_MPRUD_TRANSPORT_H_
