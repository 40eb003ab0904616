// What an endpoint is made with. Every pool is sized here, and made at the start.

#ifndef MPRUD_CORE_TRANSPORT_CONFIG_H_
#define MPRUD_CORE_TRANSPORT_CONFIG_H_

#include <chrono>
#include <cstdint>
#include <memory_resource>
#include <optional>

#include "core/base/random.h"
#include "core/base/units.h"
#include "core/congestion/controller.h"
#include "core/placement/copier.h"
#include "core/placement/placement.h"
#include "core/verbs/seals.h"

namespace mprud {

struct EndpointConfig {
  // Paths of each connection that this endpoint opens, 1 to 64. Path i joins local address
  // i mod m to the peer's address i mod n, and has a flow label of its own.
  uint32_t paths = 4;

  // So many of the last local addresses, but never the first, send data only while the paths from
  // the others fail.
  uint32_t standby = 0;

  // How this endpoint posts slots for the messages that it receives.
  Placement placement = Placement::kAuto;

  // The most payload in a datagram, for paths that carry less than the ports do.
  std::optional<uint32_t> mtu;

  // A chunk is so many bytes shorter than the longest datagram, up to 64. That leaves room for a
  // trailer, such as an authentication tag. The larger of the two ends' values holds.
  uint32_t chunk_margin = 0;

  // Does all copies of messages' bytes, and must outlive the endpoint. Null for a HostCopier.
  Copier* copier = nullptr;

  // For the buffers into which the device receives, and must outlive the endpoint. The endpoint
  // reads only bytes of them that the device or the copier has written. Null for the heap.
  std::pmr::memory_resource* memory = nullptr;

  // Makes the congestion controller of each connection.
  ControllerFactory controller = MakeQueueController;

  // A connection fails once the peer has been silent this long, not counting the time for which
  // Progress() was overdue. A process that computes or is stopped is silent too.
  Duration peer_timeout = std::chrono::minutes(10);

  // A connection that has carried nothing for this long is packed into a few hundred bytes. It
  // then forgets what it knew of its paths, and makes its address handles again when it is used.
  std::optional<Duration> idle_after = std::chrono::seconds(1);

  // The caller calls Progress() again as soon as it has handled its events. The report of a
  // delivery then waits for that turn, and follows the caller's answer instead of delaying it.
  // After a lone message, so does all other work.
  bool answers_first = false;

  // But not in a turn that serves a peer's one-sided operation, of which no event tells the caller.
  bool prompts_one_sided = false;

  // Flow labels and first sequence numbers are drawn from it. It must differ between endpoints,
  // and between lives of one.
  uint64_t seed = 0;

  // The system's random source, for tokens and Q_Keys. Null draws those from the seed too.
  Random::Source secrets = nullptr;

  // The device again, if it encrypts and authenticates.
  verbs::Seals* seals = nullptr;

  // Starts every counter on the wire here, in place of a random number.
  std::optional<uint32_t> first_sequence;

  uint32_t lanes = 192;             // Shared out among the ports. May be zero.
  uint32_t lane_depth = 2048;       // Slots of one lane.
  uint32_t slots = 32768;           // Slots of all lanes together.
  uint32_t shared_depth = 512;      // Receives of each port's shared queue.
  uint32_t send_depth = 512;        // Work requests of each sending queue pair; at least 4.
  uint32_t buffers = 2048;          // MTU-sized, for parking and bounce slots. May be zero.
  uint32_t operations = 8192;       // Posted, or completed and not yet polled. See Work::cost().
  uint32_t served = 8192;           // Peers' one-sided operations, and parts, under way here.
  uint32_t transmissions = 262144;  // Datagrams in flight.
  uint32_t connections = 16384;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CONFIG_H_
