// Several NICs as one device. It owns what their queues share, and turns their asynchronous events
// into ports that go down and up, rebuilt address handles and flushed queue pairs.

#ifndef MPRUD_BACKENDS_IBVERBS_DEVICE_H_
#define MPRUD_BACKENDS_IBVERBS_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backends/ibverbs/choice.h"
#include "backends/ibverbs/completion_queue.h"
#include "backends/ibverbs/handle_cache.h"
#include "backends/ibverbs/nic.h"
#include "backends/ibverbs/ports.h"
#include "backends/ibverbs/regions.h"
#include "backends/os/descriptor.h"
#include "backends/os/device.h"
#include "core/base/result.h"
#include "core/base/units.h"

namespace mprud::ibverbs {

class Device final : public os::Device {
 public:
  Device(std::span<const Choice> choices, const os::DeviceOptions& options);

  // Must succeed before any other call.
  Status Start();

  const verbs::DeviceInfo& info() const override { return info_; }
  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access) override;
  Result<std::unique_ptr<verbs::CompletionQueue>> CreateCompletionQueue(uint32_t depth) override;
  Result<std::unique_ptr<verbs::QueuePair>> CreateQueuePair(
      const verbs::QueuePairConfig& config) override;
  Result<std::unique_ptr<verbs::AddressHandle>> CreateAddressHandle(
      const verbs::Route& route) override;
  size_t PollEvents(std::span<verbs::DeviceEvent> out) override;

  bool may_reach_gpus() const override { return info_.batch_bytes == 0; }
  Result<std::unique_ptr<verbs::MemoryRegion>> RegisterGpu(std::span<const std::byte> bytes,
                                                           verbs::Access access,
                                                           const os::GpuPages& pages) override {
    return regions_.Register(bytes, access, pages);
  }
  void Hire(os::Crew& crew) override;

  bool Arm() override;
  int descriptor() const override { return epoll_.get(); }

 private:
  bool Watch(int descriptor, uint32_t tag);
  void Look(bool clear_channels);
  void ReadEvents(Nic& nic);
  void ReadPorts(const Nic& nic, bool after_event);
  void Bury(const Nic& nic);
  void Publish();

  std::vector<std::shared_ptr<Nic>> nics_;
  std::vector<Port> ports_;
  verbs::DeviceInfo info_;
  Regions regions_;
  HandleCache handles_;
  Queues queues_;
  os::Descriptor epoll_;
  bool can_sleep_;

  std::vector<bool> buried_;            // By NIC: its death has been dealt with.
  std::vector<Duration> next_reading_;  // By NIC: when to read its ports with no event.
  std::vector<bool> reported_up_;       // By port: what PollEvents() last said.
  bool has_news_ = false;               // Some port differs from that.
  bool may_have_slept_ = false;

  Duration next_look_{};
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_DEVICE_H_
