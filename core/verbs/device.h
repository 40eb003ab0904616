// The device abstraction: what the core needs from a NIC, and no more.
//
// It keeps the hazards of UD in plain view. A datagram may be lost, doubled, late or reordered.
// It consumes the oldest posted receive, whatever it was meant for, and the device writes a GRH
// and the payload there before anyone can look. With no receive posted, or a wrong Q_Key, it is
// dropped in silence. Calls take bursts, so one virtual call serves many packets.
//
// A device and everything made from it belong to one thread at a time. Objects must be destroyed
// before their device, and queue pairs before their completion queues. Calls marked "slow" go
// through the kernel on real devices and take microseconds or more.

#ifndef MPRUD_CORE_VERBS_DEVICE_H_
#define MPRUD_CORE_VERBS_DEVICE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/base/result.h"
#include "core/base/units.h"
#include "core/verbs/address.h"

namespace mprud::verbs {

// The most gather or scatter entries that the core puts in one work request.
inline constexpr uint32_t kMaxEntries = 2;

// Device objects are held by unique_ptr, and neither copied nor moved.
class Resource {
 public:
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;
};

struct PortInfo {
  uint32_t mtu = 0;  // The largest payload of a datagram.
  Rate rate;         // Zero if unknown.
  bool active = true;
  std::vector<Address> addresses;  // Those to be used, at least one.
};

struct DeviceInfo {
  std::vector<PortInfo> ports;
  uint32_t max_send_entries = kMaxEntries;
  uint32_t max_receive_entries = kMaxEntries;
  uint32_t max_queue_depth = 0;

  // A device made of software is quick only when it works in bulk. Senders keep so much queued.
  uint32_t batch_bytes = 0;

  // Such a device also waits for a processor now and then, on one path and not on the others.
  Duration jitter{};
};

// Whose memory something is: zero for the host's, and otherwise one more than a GPU's number.
using Space = uint8_t;
inline constexpr Space kMostGpus = 254;

// With a GPU's space added, the key of memory that the device cannot reach. It never sees that key.
inline constexpr uint32_t kStagedKey = 0xffffff00;

// Memory that the device may read, and write if it was registered as writable.
class MemoryRegion : public Resource {
 public:
  MemoryRegion(std::span<const std::byte> bytes, uint32_t key, Space space = 0)
      : bytes_(bytes), name_(uint64_t{space} << 32 | key) {}

  std::span<const std::byte> bytes() const { return bytes_; }
  uint32_t key() const { return static_cast<uint32_t>(name_); }

  // The key, and the space above it.
  uint64_t name() const { return name_; }

 private:
  std::span<const std::byte> bytes_;
  uint64_t name_;
};

enum class Access : uint8_t { kReadOnly, kWritable };

// A datagram of a higher priority passes those of a lower, in the device and in switches.
inline constexpr uint8_t kPriorities = 8;

// The IP header's DSCP and ECN. Above zero, a priority is that class selector, CS1 to CS7.
constexpr uint8_t TrafficClassOf(uint8_t priority, uint8_t usual) {
  return priority == 0 ? usual : static_cast<uint8_t>(priority << 5 | (usual & 3));
}

struct Route {
  uint32_t port = 0;
  Address source;  // One of that port's addresses.
  Address destination;
  uint32_t flow_label = 0;  // 20 bits, not zero. Switches hash it, by way of the UDP source port.
  uint8_t priority = 0;     // One queue pair sends at one priority only.
};

// A route made ready for sending. It must outlive every send that names it.
class AddressHandle : public Resource {};

struct SendEntry {
  const std::byte* address;
  uint32_t length;  // Not zero.
  uint32_t key;
};

// A send with an immediate. The device may read the entries at any time until this request, or a
// later one on the same queue pair, completes. An unsignalled request keeps its place in the
// queue until then too.
struct SendRequest {
  uint64_t id;
  const AddressHandle* handle;
  uint32_t remote_queue_pair;
  uint32_t remote_q_key;
  uint32_t immediate;
  uint8_t entry_count;  // Zero for an empty datagram.
  bool signalled;
  // On a burst's last request: another burst follows at once, perhaps on another queue pair. The
  // device may wait for that, though no longer than until its next poll, and send them together.
  bool has_sequel;
  std::array<SendEntry, kMaxEntries> entries;
};

struct ReceiveEntry {
  std::byte* address;
  uint32_t length;
  uint32_t key;
};

// The GRH and then the payload fill the entries in order. Receives of one queue pair are written
// and completed in the order posted.
struct ReceiveRequest {
  uint64_t id;
  uint32_t entry_count;
  std::array<ReceiveEntry, kMaxEntries> entries;
};

// Anything but kOk means that the queue pair is now in error: its other requests complete as
// kFlushed, signalled or not, and it carries nothing until Reset(). A device that cannot tell the
// cause says kFailed, and on some a send above the MTU succeeds and goes nowhere.
enum class CompletionStatus : uint8_t {
  kOk,
  kFlushed,
  kTooLong,     // The datagram did not fit the receive, or the send did not fit the MTU.
  kProtection,  // An entry lies outside the region that its key names.
  kFailed,
};

// Only `id` and `status` have a meaning for sends and for failures.
struct Completion {
  uint64_t id;
  uint32_t length;  // Includes the GRH.
  uint32_t immediate;
  uint32_t source_queue_pair;
  uint16_t source_lid;
  bool has_immediate;
  CompletionStatus status;
};

// Must be deep enough for every request that can complete on it.
class CompletionQueue : public Resource {
 public:
  // Fills the front of `out`, oldest first, and returns how many.
  virtual size_t Poll(std::span<Completion> out) = 0;
};

struct QueuePairConfig {
  uint32_t port = 0;
  uint32_t q_key = 0;  // Top bit clear: the others need privilege.
  uint32_t send_depth = 0;
  uint32_t receive_depth = 0;
  CompletionQueue* send_completions = nullptr;
  CompletionQueue* receive_completions = nullptr;
};

// A UD queue pair, ready to send and receive. Destroying it discards its requests as Reset() does.
class QueuePair : public Resource {
 public:
  virtual uint32_t number() const = 0;

  // Each posts a prefix of `requests` and returns its length, which is short if the queue is full
  // or the device refuses a request.
  virtual size_t PostSends(std::span<const SendRequest> requests) = 0;
  virtual size_t PostReceives(std::span<const ReceiveRequest> requests) = 0;

  // Slow. Afterwards datagrams with the old key are dropped.
  virtual Status SetQKey(uint32_t q_key) = 0;

  // Slow. Discards every posted request with no completion, leaves the error state, and takes a
  // new key. Afterwards the device touches none of their memory, even if the call fails, but
  // completions made earlier may still be waiting in the completion queues. On some devices
  // number() changes.
  virtual Status Reset(uint32_t q_key) = 0;
};

struct DeviceEvent {
  enum class Kind : uint8_t {
    kPortDown,
    kPortUp,
    kRefused,  // The system says that nobody listens where a datagram went.
    kUnsent,   // This host would not send a datagram.
  };

  Kind kind;
  uint32_t port;

  // Of that datagram.
  Address destination;
  uint32_t remote_queue_pair = 0;
  uint32_t immediate = 0;
  uint32_t quote_length = 0;
  std::array<std::byte, 32> quote{};  // The front of its payload.
  int error = 0;                      // For kUnsent, the errno.
};

// One or more ports whose queue pairs can share completion queues and memory regions.
class Device : public Resource {
 public:
  virtual const DeviceInfo& info() const = 0;

  // All slow.
  virtual Result<std::unique_ptr<MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                         Access access) = 0;
  virtual Result<std::unique_ptr<CompletionQueue>> CreateCompletionQueue(uint32_t depth) = 0;
  virtual Result<std::unique_ptr<QueuePair>> CreateQueuePair(const QueuePairConfig& config) = 0;
  virtual Result<std::unique_ptr<AddressHandle>> CreateAddressHandle(const Route& route) = 0;

  // Called on every turn of the poll loop, so it must be cheap when there is nothing to say.
  virtual size_t PollEvents(std::span<DeviceEvent> out) = 0;
};

}  // namespace mprud::verbs

#endif  // MPRUD_CORE_VERBS_DEVICE_H_
