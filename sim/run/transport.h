// What a host's process calls: MPRUD's endpoint on a UD NIC, or a baseline on an RC NIC. Flows,
// faults and checkers know only this, so they are the same for all of them.
//
// It lasts for the whole run, like the NIC. The endpoint in it lasts from Start() to Stop().

#ifndef MPRUD_SIM_RUN_TRANSPORT_H_
#define MPRUD_SIM_RUN_TRANSPORT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/endpoint.h"
#include "core/verbs/device.h"
#include "sim/nic/config.h"
#include "sim/nic/observer.h"
#include "sim/nic/processor.h"

namespace mprud::sim {

class Transport {
 public:
  virtual ~Transport() = default;

  // The NIC, with the meanings of sim/nic/nic.h.

  virtual ObservedNic& nic() = 0;
  virtual const NicCounters& nic_counters() const = 0;
  virtual void set_on_pollable(std::function<void()> callback) = 0;
  virtual bool pollable() const = 0;
  virtual const Processor& processor() const = 0;
  virtual Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                                verbs::Access access) = 0;

  // For the buffers of flows, which may stand for a GPU's. A baseline's NIC needs no help there.
  virtual Result<std::unique_ptr<verbs::MemoryRegion>> RegisterBuffers(
      std::span<const std::byte> bytes, verbs::Access access) {
    return Register(bytes, access);
  }

  // Of all the host's cores together.
  virtual Duration BusyBy(Time time) const { return processor().BusyBy(time); }

  // Whether its work takes time.
  virtual void set_timed(bool timed) = 0;

  // For every later Start(). A baseline shows it nothing.
  virtual void set_tracer(Tracer* /*tracer*/) {}

  // The endpoint, with the meanings of core/transport/endpoint.h.

  virtual Status Start(uint64_t seed) = 0;
  virtual void Stop() = 0;

  // The peer must be of the same kind, and started.
  virtual Result<ConnectionId> Connect(Transport& peer, std::span<const std::byte> data,
                                       const ConnectionOptions& options) = 0;
  virtual Status Accept(ConnectionId id, std::span<const std::byte> data,
                        const ConnectionOptions& options) = 0;
  virtual Status Reject(ConnectionId id) = 0;
  virtual Status Close(ConnectionId id) = 0;
  virtual Status Abort(ConnectionId id) = 0;
  virtual Status Send(ConnectionId id, std::span<const std::byte> message,
                      const verbs::MemoryRegion* region, uint64_t tag) = 0;
  virtual Status Receive(ConnectionId id, std::span<std::byte> buffer,
                         const verbs::MemoryRegion* region, uint64_t tag) = 0;
  // Only MPRUD has these two.
  virtual Status ReceiveShared(std::span<std::byte> /*buffer*/,
                               const verbs::MemoryRegion* /*region*/, uint64_t /*tag*/) {
    return Error{Code::kInvalidArgument, "a baseline has no shared receives"};
  }
  virtual void CancelShared(uint64_t /*tag*/) {}
  virtual Status Post(ConnectionId id, const Work& work) = 0;
  virtual Status Expose(const Exposure& exposure) = 0;
  virtual void Progress(Time now) = 0;
  virtual size_t Poll(std::span<Event> out) = 0;
  virtual Time next_deadline() const = 0;
  virtual Result<ConnectionInfo> Inspect(ConnectionId id) const = 0;
  virtual EndpointCounters counters() const = 0;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_TRANSPORT_H_
