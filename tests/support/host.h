// A test's host: a simulated NIC, an endpoint on it, and a caller that keeps a record of events.
//
// It holds the endpoint to its promises in every test. The test fails if the NIC is misused, if an
// operation completes twice, out of order, after its kClosed or while the NIC still points into its
// buffer, or if a byte next to a buffer changes. A buffer is freed the moment that its operation
// completes, so that ASan sees any later use.

#ifndef MPRUD_TESTS_SUPPORT_HOST_H_
#define MPRUD_TESTS_SUPPORT_HOST_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "core/transport/endpoint.h"
#include "sim/nic/nic.h"

namespace mprud {

inline void PrintTo(Code code, std::ostream* out) { *out << Describe(code); }

}  // namespace mprud

namespace mprud::test {

using Bytes = std::vector<std::byte>;

// Bytes that differ from seed to seed, and do not repeat.
Bytes Pattern(size_t size, uint64_t seed);

inline constexpr uint32_t kMtu = 1024;
inline constexpr Rate kPortRate = Rate::Gbps(40);
inline constexpr Duration kPeerTimeout = std::chrono::milliseconds(200);

// The pools are small, so that a host is quick to make.
struct HostConfig {
  uint32_t mtu = kMtu;
  uint32_t mtu_excess = 0;  // How much more the ports let through than the endpoint is told.
  uint32_t ports = 1;
  uint32_t addresses = 1;  // Of each port.
  uint32_t receive_entries = 2;
  uint32_t address_handles = std::numeric_limits<uint32_t>::max();
  std::string key{};  // With one, the endpoint seals its datagrams.
  EndpointConfig endpoint{.peer_timeout = kPeerTimeout,
                          .lanes = 16,
                          .lane_depth = 256,
                          .slots = 1024,
                          .shared_depth = 128,
                          .send_depth = 64,
                          .buffers = 256,
                          .operations = 256,
                          .transmissions = 2048,
                          .connections = 128};
};

// One operation.
struct Transfer {
  bool done() const { return code.has_value(); }

  std::optional<Code> code;
  uint64_t size = 0;              // As its event gave it.
  std::optional<uint64_t> value;  // The immediate, or what an atomic found.
  Bytes content;  // What was sent, or what the receive's buffer held when it completed.
};

// Memory that a host's peers may reach. It starts with a pattern.
struct Region {
  Bytes Slice(size_t offset, size_t size) const {
    const std::span part = std::span(memory).subspan(offset, size);
    return {part.begin(), part.end()};
  }

  uint64_t key;
  Bytes memory;
  std::unique_ptr<verbs::MemoryRegion> registered;
};

class Host;

// One end of a connection.
class End {
 public:
  End(Host& host, ConnectionId id, const ConnectionOptions& options)
      : host_(host), id_(id), whole_buffers_(options.whole_buffers) {}

  // A call that the endpoint refuses fails the test. `margin` watched bytes lie on either side of
  // the buffer, and set its alignment.
  const Transfer& Send(size_t size, size_t margin = 0);
  const Transfer& Receive(size_t capacity, size_t margin = 0);
  const Transfer& Gather(const std::vector<size_t>& sizes, std::optional<uint32_t> immediate = {});
  const Transfer& Write(uint64_t key, uint64_t address, size_t size,
                        std::optional<uint32_t> immediate = {});
  const Transfer& Read(uint64_t key, uint64_t address, size_t size);
  const Transfer& FetchAdd(uint64_t key, uint64_t address, uint64_t operand);
  const Transfer& CompareSwap(uint64_t key, uint64_t address, uint64_t expected, uint64_t operand);
  void Close();
  void Abort();

  ConnectionId id() const { return id_; }
  bool connected() const { return connected_; }
  std::optional<Code> closed() const { return closed_; }

  // Once closed, as they were at the end.
  ConnectionInfo info() const;
  ConnectionCounters counters() const { return info().counters; }

 private:
  friend class Host;

  struct Posted {
    std::span<std::byte> buffer() {
      return std::span(memory).subspan(margin, memory.size() - 2 * margin);
    }

    Transfer* transfer;
    uint64_t tag;
    size_t margin;
    Bytes memory;
    std::unique_ptr<verbs::MemoryRegion> region;
  };

  Posted& Prepare(std::deque<Posted>& queue, size_t size, size_t margin, verbs::Access access);
  Posted& PrepareSend(size_t size, size_t margin);
  const Transfer& Post(const Posted& posted, Work work);
  void OnEvent(const Event& event);
  void Complete(std::deque<Posted>& queue, const Event& event);

  Host& host_;
  ConnectionId id_;
  bool whole_buffers_;
  bool connected_ = false;
  std::optional<Code> closed_;
  std::optional<ConnectionInfo> last_info_;
  std::deque<Transfer> transfers_;
  std::deque<Posted> sends_;
  std::deque<Posted> receives_;
};

class Host final : private sim::NicObserver {
 public:
  Host(uint32_t number, const HostConfig& config, const sim::Clock& clock);
  ~Host() override;

  uint32_t number() const { return number_; }
  sim::Nic& nic() { return nic_; }
  Endpoint& endpoint() { return *endpoint_; }

  End& Connect(Host& peer, std::span<const std::byte> private_data = {},
               const ConnectionOptions& options = {});

  Region& Expose(size_t size,
                 uint8_t rights = Exposure::kRead | Exposure::kWrite | Exposure::kAtomic,
                 uint64_t base = 0, bool zero_copy_writes = true);

  // The test fails unless the NIC has let go of the memory, which is then freed.
  void Withdraw(const Region& region);

  // Gets the events of the operations whose tag is at least kOwnTags, which the test posts itself.
  static constexpr uint64_t kOwnTags = uint64_t{1} << 63;
  std::vector<Event>& own_events() { return own_events_; }
  void AcceptWith(const ConnectionOptions& options) { accepting_ = options; }

  // The ends that peers have asked for, oldest first.
  const std::vector<End*>& requests() const { return requests_; }

  // Otherwise each request is accepted at once, with no private data.
  void AnswerByHand() { accepts_ = false; }

  // A paused process does not poll, but its NIC goes on.
  void Pause() { paused_ = true; }
  void Resume() { paused_ = false; }

  // Its system says that nobody listens where a datagram of its own went.
  void Refuse(const sim::Datagram& datagram);

  // A new endpoint takes the place of the old, whose Ends and Transfers go with it.
  void Restart();

  // Frees the Ends that have closed, and their Transfers.
  void ForgetClosed();

  // For the network.
  Time next_turn() const;
  void Turn();

 private:
  friend class End;

  void OnViolation(const sim::Violation& violation) override;
  void OnEvent(const Event& event);

  uint32_t number_;
  EndpointConfig config_;
  std::string key_;
  const sim::Clock& clock_;
  bool accepts_ = true;
  bool paused_ = false;
  uint64_t last_tag_ = 0;
  sim::Nic nic_;
  std::deque<verbs::DeviceEvent> refusals_;
  std::unique_ptr<verbs::Device> device_;  // Stands in front of the NIC.
  std::unique_ptr<sealed::Device> sealed_;
  ConnectionOptions accepting_;
  std::vector<Event> own_events_;
  std::list<Region> regions_;
  std::list<End> ends_;
  std::vector<End*> requests_;
  std::unique_ptr<Endpoint> endpoint_;
};

}  // namespace mprud::test

#endif  // MPRUD_TESTS_SUPPORT_HOST_H_
