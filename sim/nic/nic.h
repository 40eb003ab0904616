// A simulated UD NIC, as harsh as a real one. It has no network and no timer of its own: a
// process uses it as a verbs::Device, and a network takes datagrams from it and brings others.
//
// It touches host memory only in Transmit() and Receive(), only inside a registered region, and
// never without telling its observer. Misuse is reported as a Violation, and is otherwise harmless.
//
// A call that takes time, as HostCosts says, returns at once and moves busy_until() on. The process
// is taken to be inside the call until then: requests posted with or after it take effect only at
// that time, and whoever runs the process must not let it poll earlier.

#ifndef MPRUD_SIM_NIC_NIC_H_
#define MPRUD_SIM_NIC_NIC_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>

#include "backends/sealed/device.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/placement/copier.h"
#include "core/verbs/device.h"
#include "sim/nic/clock.h"
#include "sim/nic/config.h"
#include "sim/nic/datagram.h"
#include "sim/nic/network_side.h"
#include "sim/nic/observer.h"
#include "sim/nic/processor.h"

namespace mprud::sim {

struct NicState;

class Nic final : public verbs::Device, public NetworkSide, public ObservedNic {
 public:
  // The clock must outlive the NIC, and the NIC everything made from it.
  Nic(const NicConfig& config, const Clock& clock);
  ~Nic() override;

  // For the process.

  const verbs::DeviceInfo& info() const override;
  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access) override;
  Result<std::unique_ptr<verbs::CompletionQueue>> CreateCompletionQueue(uint32_t depth) override;
  // Takes the lowest free number, so a restarted process gets the numbers of its earlier life.
  Result<std::unique_ptr<verbs::QueuePair>> CreateQueuePair(
      const verbs::QueuePairConfig& config) override;
  Result<std::unique_ptr<verbs::AddressHandle>> CreateAddressHandle(
      const verbs::Route& route) override;
  size_t PollEvents(std::span<verbs::DeviceEvent> out) override;

  // The bytes stand for a GPU's, which the copier reaches late. If they are staged, only it does.
  std::unique_ptr<verbs::MemoryRegion> RegisterGpu(std::span<const std::byte> bytes,
                                                   verbs::Access access, bool is_staged);

  // A device in front of this one, for an endpoint with a key. Its salts come from the seed, and it
  // changes keys every 64 datagrams. That endpoint cannot use lazy_memory() or hollow buffers.
  Result<std::unique_ptr<sealed::Device>> Seal(std::string key, uint64_t seed);

  // For whoever runs the process.

  // Called for each new completion or event, possibly from inside a call of the process. So it
  // should only arrange a later turn. May be empty.
  void set_on_pollable(std::function<void()> callback);

  // Whether any completion or event is waiting to be polled.
  bool pollable() const;

  // The end of the work done so far, or now if that has passed.
  Time busy_until() const;
  const Processor& processor() const;
  Duration HelpersBusyBy(Time time) const;  // The sum over the host's other cores.

  // For the endpoint's configuration. Only this NIC and this copier can reach that memory.
  Copier& copier();
  std::pmr::memory_resource& lazy_memory();

  // For work that a run does not mean to time, such as registering the users' buffers.
  const HostCosts& costs() const;
  void set_costs(const HostCosts& costs);

  void AddFault(const NicFault& fault);

  // Forgets the waiting events, and the slow call in progress, of a process that has gone.
  void ForgetProcess();

  // For the network.

  // Also called from SetPortActive().
  void set_on_send_posted(std::function<void(uint32_t port)> callback) override;

  // When Transmit() next has work: now, the end of a slow call, or kNever.
  Time NextTransmit(uint32_t port) const override;

  // Serves the port's queue pairs in turn, the highest priority first: reads one send into `out`,
  // overwriting all of it, and completes that send. Returns false if none is due. Call it on a port
  // that is down as well: there every send that is due fails or is held, as `Outage` says.
  bool Transmit(uint32_t port, Datagram& out) override;

  Arrival Receive(uint32_t port, const Datagram& datagram) override;

  // A change is told to the process as an event.
  void SetPortActive(uint32_t port, bool active) override;

  // For checkers.

  void set_observer(NicObserver* observer) override;

  // The cost follows the length of `bytes`, and hardly the number of requests.
  bool ReceivePointsInto(std::span<const std::byte> bytes) const override;
  bool SendPointsInto(std::span<const std::byte> bytes) const override;

  const NicCounters& counters() const;

 private:
  std::unique_ptr<NicState> state_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_NIC_H_
