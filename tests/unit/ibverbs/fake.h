// A fake libibverbs: NICs on one little fabric, as harsh as the harshest real driver.
//
// Datagrams arrive at once. Keys belong to one NIC, a reset erases a queue pair's completions, an
// address handle dies with its GID's index, and a send on a port that is down is an error. Writes
// with relaxed ordering land as late as they may, and last first. What a real NIC would answer
// with a crash or a hang is noted in `misuses`. A NIC can also take on one vendor's habits.

#ifndef MPRUD_TESTS_UNIT_IBVERBS_FAKE_H_
#define MPRUD_TESTS_UNIT_IBVERBS_FAKE_H_

#include <infiniband/verbs.h>

#include <compare>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "backends/ibverbs/system.h"
#include "backends/os/sleep.h"
#include "core/base/random.h"
#include "core/verbs/address.h"

namespace mprud::fake {

verbs::Gid Gid(const std::string& text);

struct GidEntry {
  verbs::Gid gid;
  ibv_gid_type type = IBV_GID_TYPE_ROCE_V2;
};

struct Port {
  ibv_port_attr attributes{.state = IBV_PORT_ACTIVE,
                           .max_mtu = IBV_MTU_4096,
                           .active_mtu = IBV_MTU_4096,
                           .gid_tbl_len = 16,
                           .active_width = 2,
                           .active_speed = 32,
                           .link_layer = IBV_LINK_LAYER_ETHERNET};
  std::map<uint32_t, GidEntry> gids;
  bool cut = false;      // Nothing comes or goes, and no event says so.
  uint32_t routers = 0;  // Between it and every other port.
  uint64_t datagrams_sent = 0;
  uint32_t interface = 0;                // Its index.
  std::map<std::string, int64_t> files;  // Of that interface.
  Rate effective_rate;                   // What a recent library says.
};

enum class Vendor : uint8_t { kNvidia, kIntel, kAmd, kBroadcom };

// What switches hash to choose a route.
struct Flow {
  verbs::Gid source;
  verbs::Gid destination;
  uint32_t source_port;

  friend auto operator<=>(const Flow&, const Flow&) = default;
};

// Events, with a descriptor that is readable while there are any.
template <typename Event>
struct Mailbox {
  void Put(const Event& event) {
    events.push_back(event);
    bell.Ring();
  }
  template <typename Matches>
  void Remove(const Matches& matches) {
    std::erase_if(events, matches);
    if (events.empty()) bell.Silence();
  }
  bool Take(Event& event) {
    if (events.empty()) return false;
    event = events.front();
    events.pop_front();
    if (events.empty()) bell.Silence();
    return true;
  }

  std::deque<Event> events;
  os::Bell bell;
};

struct Nic : ibv_device {
  Nic& Imitate(Vendor vendor);

  ibv_device_attr limits{.max_qp_wr = 4096, .max_sge = 4, .max_cqe = 1 << 20, .max_ah = 1000};
  std::vector<Port> ports;
  uint32_t max_inline = 256;
  bool has_datagrams = true;
  bool changes_q_key = true;         // From RTS to RTS.
  bool heeds_memlock = false;        // No region may be larger than the process's limit.
  bool holds_sends = false;          // Until Fabric::ReleaseSends().
  bool has_one_source_port = false;  // Otherwise it comes from the flow label.
  bool clears_ecn = false;
  bool takes_reset_for_error = false;  // It flushes the requests, and never starts again.
  bool makes_handles_in_turn = false;
  bool refuses_relaxed_ordering = false;
  int open_error = 0;
  int query_error = 0;
  int region_error = 0;
  int queue_pair_error = 0;
  int handle_error = 0;

  int handles = 0;  // That exist now.
  int handles_made = 0;
  int posts = 0;  // Calls of ibv_post_send().
  int inline_sends = 0;
  int signalled_sends = 0;
  uint32_t longest_datagram = 0;
  bool is_making_handle = false;
  int longest_walk =
      0;  // The most entries in the completion queues of a queue pair that was reset.
  std::map<Flow, uint64_t> flows;  // Datagrams sent.
  ibv_ah_attr last_route{};        // Of the last datagram sent.
  uint32_t last_immediate = 0;
};

struct Context : ibv_context {
  Mailbox<ibv_async_event> mailbox;
};

struct Channel : ibv_comp_channel {
  Mailbox<ibv_cq*> mailbox;
};

struct Region : ibv_mr {
  unsigned access = 0;
};

struct Handle : ibv_ah {
  ibv_ah_attr route{};
  verbs::Gid source{};
  int sends = 0;
};

struct CompletionQueue : ibv_cq {
  std::deque<ibv_wc> completions;
  bool armed = false;
  unsigned unacknowledged = 0;
};

struct QueuePair : ibv_qp {
  struct Send {
    ibv_send_wr request;
    std::vector<ibv_sge> entries;
    std::vector<std::byte> inline_bytes;
  };
  struct Receive {
    uint64_t id;
    std::vector<ibv_sge> entries;
  };

  ibv_qp_cap cap{};
  uint8_t port = 0;
  uint32_t q_key = 0;
  std::deque<Send> sends;
  uint32_t unsignalled = 0;
  std::deque<Receive> receives;
};

// The library's calls reach the one that exists. The backend has threads, so while a device is
// open, fields are touched only through Change().
class Fabric final : public ibverbs::System {
 public:
  Fabric();
  ~Fabric() override;

  static Fabric& Current();

  // With a port for each address, whose table is as on mlx5: a link-local GID as RoCEv1 and as
  // RoCEv2 at 0 and 1, and the address likewise at 2 and 3.
  Nic& AddNic(const std::string& name, const std::vector<std::string>& addresses);
  Nic& AddInfiniBandNic(const std::string& name, uint16_t lid);

  template <typename Act>
  auto Change(const Act& act) {
    const std::lock_guard lock(mutex);
    changed.notify_all();
    return act();
  }

  void Raise(Nic& nic, ibv_event_type type);
  void SetPortState(Nic& nic, uint8_t port, ibv_port_state state);
  void BreakQueuePair(uint32_t number);
  void ReleaseSends(Nic& nic);

  Rate QueryPortRate(ibv_context& context, uint8_t port) const override;
  std::optional<int64_t> ReadInterface(uint32_t index, const std::string& file) const override;
  ibverbs::Neighbour FindNeighbour(const ibverbs::Hop& hop) const override;
  bool CallNeighbour(const ibverbs::Hop& hop) const override;

  // For the library's calls, which hold the mutex.
  void Announce(Nic& nic, const ibv_async_event& event);
  Port* Reach(Nic& from, const ibv_ah_attr& route);
  void Transmit(QueuePair& queue_pair);
  void Fail(QueuePair& queue_pair);
  void Clear(QueuePair& queue_pair);
  void LandWrites();
  std::vector<std::byte> Gather(const QueuePair::Send& send, bool by_processor = false) const;

  // A test with GPUs replaces these three.
  bool (*is_of_gpu)(const void* address) = [](const void*) { return false; };
  uintptr_t (*start_of_dma_buf)(int descriptor) = nullptr;
  void (*dma)(void* to, const void* from, size_t bytes) = CopyBytes;
  bool has_peer_memory = false;

  uint32_t loses_one_in = 0;
  uint32_t refused_posts = 0;  // So many of the next calls of ibv_post_send().
  std::set<std::thread::id> posting_threads;
  int list_error = 0;
  bool neighbours_block = false;  // A handle to where nothing answers blocks, instead of failing.
  int blocked_calls = 0;
  mutable std::set<verbs::Gid> neighbours_called;
  std::set<Flow> dead_flows;
  int unacknowledged_events = 0;
  int objects = 0;
  std::vector<std::string> misuses;

  mutable std::mutex mutex;
  std::condition_variable changed;
  std::list<Nic> nics;
  std::set<Context*> contexts;
  std::map<uint32_t, Region*> regions;
  std::map<uint32_t, QueuePair*> queue_pairs;
  uint32_t last_number = 100;

 private:
  static void CopyBytes(void* to, const void* from, size_t bytes) { std::memcpy(to, from, bytes); }

  bool Allows(const QueuePair& queue_pair, const std::vector<ibv_sge>& entries,
              unsigned access) const;
  ibv_wc_status Carry(QueuePair& from, const QueuePair::Send& send);
  void Deliver(QueuePair& to, const std::vector<std::byte>& bytes, ibv_wc completion);
  void Complete(ibv_cq* queue, const QueuePair& queue_pair, ibv_wc completion);

  std::vector<std::pair<void*, std::vector<std::byte>>> relaxed_writes_;
  Random losses_{1};
};

inline Nic& NicOf(ibv_context* context) { return *static_cast<Nic*>(context->device); }

}  // namespace mprud::fake

#endif  // MPRUD_TESTS_UNIT_IBVERBS_FAKE_H_
