// Makes and owns all that the connections of an endpoint share: its queue pairs, its pools and its
// registered memory. None of it grows with the number of peers.
//
// Only the endpoint itself sees this. The parts of a connection get the side that is theirs, and
// pass on to their own parts what each of those uses.

#ifndef MPRUD_CORE_TRANSPORT_ENDPOINT_RESOURCES_H_
#define MPRUD_CORE_TRANSPORT_ENDPOINT_RESOURCES_H_

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <span>

#include "core/base/counters.h"
#include "core/base/random.h"
#include "core/base/result.h"
#include "core/placement/buffer_pool.h"
#include "core/placement/copier.h"
#include "core/transport/connection/connection_side.h"
#include "core/verbs/device.h"

namespace mprud {

// Members are destroyed from the bottom up: queue pairs before what their requests name.
struct Resources {
  // One registered allocation, for all buffers of the endpoint's own.
  struct Arena {
    struct Deleter {
      void operator()(std::byte* first) const;

      std::pmr::memory_resource* source;
      size_t bytes;
    };

    std::span<std::byte> Take(size_t bytes);

    std::unique_ptr<std::byte, Deleter> memory;
    std::unique_ptr<verbs::MemoryRegion> region;
    std::byte* next;
  };

  static Result<std::unique_ptr<Resources>> Open(verbs::Device& device,
                                                 const EndpointConfig& config);

  Resources(verbs::Device& device, const EndpointConfig& checked, Arena registered);

  Setting setting;
  Attention attention{setting.config.peer_timeout};
  Random random{setting.config.seed, setting.config.secrets};
  EndpointCounters counters;
  HostCopier host_copier;
  Copier& copier = setting.config.copier != nullptr ? *setting.config.copier : host_copier;
  Peers peers;
  Operations operations{setting.config.operations, setting.config.served};

  Arena arena;
  BufferPool buffers;
  std::unique_ptr<verbs::CompletionQueue> receive_completions;
  Ports ports;
  LanePool lanes{random, counters, ports.slow_calls};

  SendSide sending{setting, attention, counters, peers, operations, copier};
  ReceiveSide receiving;
  ConnectionSide connections{setting, attention, counters, operations,
                             ports,   peers,     sending,  receiving};
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_ENDPOINT_RESOURCES_H_
