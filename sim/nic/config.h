// What a simulated NIC is made with, and what it counts.

#ifndef MPRUD_SIM_NIC_CONFIG_H_
#define MPRUD_SIM_NIC_CONFIG_H_

#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/base/units.h"
#include "core/verbs/device.h"

namespace mprud::sim {

// How long each kind of work keeps the calling process busy. The defaults of the slow calls are
// assumptions of the right order for a system call and a firmware command, not measurements of a
// device.
struct HostCosts {
  Duration create_address_handle = std::chrono::microseconds(10);
  Duration set_q_key = std::chrono::microseconds(10);          // One change of a queue pair.
  Duration reset = std::chrono::microseconds(40);              // To RESET, INIT, RTR and RTS.
  Duration create_queue_pair = std::chrono::microseconds(50);  // Made, then three changes.
  Duration create_completion_queue = std::chrono::microseconds(20);
  Duration register_region = std::chrono::microseconds(10);
  Duration register_mebibyte = std::chrono::microseconds(10);  // More, for each whole MiB.
  Duration per_datagram{};  // To send one. For a receive, half to post it and half to poll it.
  std::optional<Rate> copy_rate;
  Duration gpu_delay{};  // Of a wait for a GPU's copies. A call that starts one takes a quarter.
  uint32_t cores = 1;

  static constexpr HostCosts Free() { return {{}, {}, {}, {}, {}, {}, {}}; }
};

// What a port that is down does with a send. Soft-RoCE does the first when its own link is taken
// down, and the second when its peer's is.
enum class Outage : uint8_t {
  kFails,  // The queue pair falls into error.
  kHolds,  // The send succeeds. The latest kMaxHeld leave once the port is back, however late.
};

inline constexpr uint32_t kMaxHeld = 64;

// A time in which the NIC misbehaves, with a chance for each call or request.
struct NicFault {
  enum class Kind : uint8_t {
    kRefuse,  // A post, a reset, a new Q_Key or a new address handle fails.
    kBreak,   // A request fails as it is carried out, and puts its queue pair in error.
  };

  Kind kind = Kind::kRefuse;
  double probability = 1;
  Time from = kAtOnce;
  Time until = kNever;
};

struct NicConfig {
  std::vector<verbs::PortInfo> ports;
  uint32_t max_send_entries = verbs::kMaxEntries;
  uint32_t max_receive_entries = verbs::kMaxEntries;
  uint32_t max_queue_depth = 32768;  // Of a send or receive queue.
  uint32_t max_address_handles = std::numeric_limits<uint32_t>::max();  // Alive at one time.
  HostCosts costs;
  std::optional<Outage> outage;  // Otherwise drawn for each outage.
  std::vector<NicFault> faults;
  uint64_t seed = 0;  // Of all draws, and of the rubbish in front of an IPv4 header.
};

// What became of an arriving datagram. Only kDelivered and kReceiveFailed write to memory.
enum class Arrival : uint8_t {
  kDelivered,
  kBadCrc,
  kOverMtu,
  kWrongAddress,
  kUnknownQueuePair,  // None has that number on that port.
  kQueuePairInError,
  kWrongQKey,
  kNoReceive,
  kReceiveFailed,  // A bad receive, or a fault. The queue pair is in error.
};

struct Census {
  uint32_t live = 0;
  uint32_t peak = 0;
};

struct NicCounters {
  uint64_t sent = 0;

  // One for each kind of Arrival.
  uint64_t delivered = 0;
  uint64_t bad_crc = 0;
  uint64_t over_mtu = 0;
  uint64_t wrong_address = 0;
  uint64_t unknown_queue_pair = 0;
  uint64_t queue_pair_in_error = 0;
  uint64_t wrong_q_key = 0;
  uint64_t no_receive = 0;
  uint64_t receive_failed = 0;

  uint64_t queue_pair_errors = 0;  // Times that a queue pair fell into error.
  uint64_t slow_calls = 0;
  uint64_t violations = 0;

  Census queue_pairs;
  Census address_handles;
  Census regions;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_CONFIG_H_
