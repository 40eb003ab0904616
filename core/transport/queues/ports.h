// The endpoint's place on the network: its device's ports, each with a shared queue that takes
// datagrams in and sending queue pairs that put them out. No connection has any of its own.

#ifndef MPRUD_CORE_TRANSPORT_QUEUES_PORTS_H_
#define MPRUD_CORE_TRANSPORT_QUEUES_PORTS_H_

#include <cstdint>
#include <vector>

#include "core/base/random.h"
#include "core/placement/memory.h"
#include "core/transport/queues/shared_queue.h"
#include "core/transport/queues/slow_calls.h"
#include "core/transport/queues/transmitter.h"
#include "core/verbs/device.h"
#include "core/verbs/seals.h"
#include "core/wire/endpoint_address.h"

namespace mprud {

constexpr uint32_t FlowLabelFrom(uint64_t bits) {
  return 1 + static_cast<uint32_t>(bits % 0xfffff);
}

struct Ports {
  uint32_t DrawFlowLabel() { return FlowLabelFrom(random.Next()); }

  verbs::Device& device;
  Random& random;
  EndpointAddress address;
  uint32_t standby;  // As in EndpointConfig.
  Transmitter transmitter;
  std::vector<SharedQueue> shared_queues;  // These two are by port.
  std::vector<bool> is_up;
  Memory padding{};  // An MTU of registered zeros.
  SlowCalls slow_calls{};
  verbs::Seals* seals = nullptr;  // Null without a key.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_QUEUES_PORTS_H_
