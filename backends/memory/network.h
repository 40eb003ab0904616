// Devices that exchange datagrams inside one process, for measuring what the core costs.
//
// Posting and polling do a provider's work: they copy descriptors into and out of rings. Deliver()
// does a NIC's: it checks keys, Q_Keys and lengths, consumes receives and makes completions. None
// of them allocates. The wire has no delay, no limit on its rate, and no faults.

#ifndef MPRUD_BACKENDS_MEMORY_NETWORK_H_
#define MPRUD_BACKENDS_MEMORY_NETWORK_H_

#include <cstdint>
#include <memory>

#include "core/base/units.h"
#include "core/verbs/device.h"

namespace mprud::memory {

inline constexpr uint32_t kMtu = 4096;
inline constexpr Rate kPortRate = Rate::Gbps(400);

// A NIC moves payload at no cost to the CPU, so a benchmark may leave that out. Bulk payload is
// whatever a send gathers from a read-only region. The core builds its headers and control
// datagrams in writable memory, so those always arrive.
enum class Bulk : uint8_t {
  kCopy,
  // Checked and counted, but the receiver's bytes stay as they were. A datagram that is one entry
  // of bulk has no header to be read, and its GRH is left out as well.
  kSkip,
};

struct NetworkCounters {
  uint64_t datagrams = 0;         // Sent.
  uint64_t dropped = 0;           // No such queue pair, a wrong Q_Key, or no receive posted.
  uint64_t completions_lost = 0;  // Their queue was full.
  uint32_t queue_pairs_max = 0;   // On one device at a time.
};

struct Wire;

// Belongs to one thread along with all its devices, and must outlive them.
class Network {
 public:
  explicit Network(Bulk bulk);
  ~Network();

  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  // The device has one port, with an address of its own.
  std::unique_ptr<verbs::Device> AddDevice();

  // Carries out every send posted since the last call.
  void Deliver();

  const NetworkCounters& counters() const;

 private:
  std::unique_ptr<Wire> wire_;
  uint32_t devices_ = 0;
};

}  // namespace mprud::memory

#endif  // MPRUD_BACKENDS_MEMORY_NETWORK_H_
