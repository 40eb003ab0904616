// An rdma_cm_id, its events, and the channel that they wait in. The manager's lock guards them.

#ifndef MPRUD_FRONTENDS_VERBS_CM_IDENTIFIER_H_
#define MPRUD_FRONTENDS_VERBS_CM_IDENTIFIER_H_

#include <rdma/rdma_cma.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>

#include "backends/os/descriptor.h"
#include "frontends/verbs/bell.h"
#include "frontends/verbs/cm/addresses.h"
#include "frontends/verbs/cm/greeting.h"
#include "frontends/verbs/cm/seal.h"

namespace mprud::preload::cm {

class Manager;
struct Identifier;

struct Event : rdma_cm_event {
  Manager* manager = nullptr;
  Identifier* counted = nullptr;  // It cannot be destroyed until this is acknowledged.
  Greeting greeting;              // It holds the private data.
};

struct EventChannel : rdma_event_channel {
  explicit EventChannel(Manager& owner) : rdma_event_channel{-1}, manager(owner) {
    fd = bell.descriptor();
  }

  // After each change of the events.
  void Announce() { events.empty() ? bell.Clear() : bell.Ring(); }

  Manager& manager;
  Bell bell;
  std::list<std::unique_ptr<Event>> events;
  std::atomic<uint32_t> waiters = 0;
  bool is_closed = false;
};

struct Identifier : rdma_cm_id {
  enum class State : uint8_t {
    kIdle,
    kBound,
    kListening,

    // The calling side.
    kResolved,
    kRouted,
    kDialling,
    kRefused,  // It will dial again.
    kCalling,
    kAnswered,

    // The called side. The program knows of it from the second on.
    kArriving,
    kRequested,
    kAccepted,

    kConnected,
    kDisconnected,
    kFailed,
  };

  Manager* manager = nullptr;
  uint64_t serial = 0;
  State state = State::kIdle;
  std::unique_ptr<EventChannel> own_channel;  // If it is synchronous.
  uint32_t unacknowledged = 0;

  os::Descriptor socket;
  Greeting request;  // While it dials.
  int refusals = 0;
  Seal seal;
  Frame incoming;
  size_t received = 0;           // Bytes of it.
  std::optional<Greeting> peer;  // Its request or its reply.

  Identifier* listener = nullptr;  // Until the program has taken its request.
  std::chrono::steady_clock::time_point arrived_at;

  // Options.
  uint8_t traffic_class = 0;
  uint8_t ack_timeout = 14;
  std::optional<int> only_ipv6;

  ibv_sa_path_rec path{};
  std::optional<ibv_qp_init_attr> shape_for_requests;  // From rdma_create_ep().
  AddressList resolved;                                // By rdma_resolve_addrinfo().
};

}  // namespace mprud::preload::cm

#endif  // MPRUD_FRONTENDS_VERBS_CM_IDENTIFIER_H_
