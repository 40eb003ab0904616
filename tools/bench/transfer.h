// Messages of one size sent across a Pair, with a stopwatch on each end and on the device.
// Filling and checking bytes is never timed, and is not done at all unless asked for.

#ifndef MPRUD_TOOLS_BENCH_TRANSFER_H_
#define MPRUD_TOOLS_BENCH_TRANSFER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backends/os/crew.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/config.h"
#include "tools/bench/pair.h"

namespace mprud::bench {

struct Workload {
  uint64_t size = 0;  // Of each message, in bytes.
  uint64_t count = 1;
  uint32_t depth = 1;  // Operations that each end keeps posted.
  uint32_t peers = 1;  // Connections, which take the messages in turn.
  uint32_t paths = EndpointConfig().paths;
  Placement placement = Placement::kAuto;
  uint32_t cores = 1;
  bool verify = false;   // The device copies the payload, and every byte is compared.
  bool has_key = false;  // The device then copies the payload too.
};

struct Figures {
  uint64_t messages = 0;      // Complete at both ends.
  uint64_t packets = 0;       // Datagrams of every kind, from both ends.
  uint64_t data_packets = 0;  // The sender's segments, chunks and fillers.
  uint64_t retransmissions = 0;
  uint64_t chunks_in_place = 0;
  uint64_t chunks_copied = 0;
  uint64_t turns = 0;
  uint32_t queue_pairs_max = 0;
  uint64_t heap_bytes = 0;  // Of both ends and the device, without the messages' buffers.

  // Real time. An end's includes posting to the device and polling it.
  Duration sender{};
  Duration receiver{};
  Duration device{};
};

class Transfer {
 public:
  explicit Transfer(const Workload& workload);
  ~Transfer();

  // Connects the ends and registers their buffers.
  Status Open();

  // Goes on until at least `messages` of the workload's are complete at both ends.
  Status RunUntil(uint64_t messages);

  Figures figures();

  // As Pair::WeighIdle(). Nothing can follow it.
  Result<size_t> WeighIdle() { return pair_.WeighIdle(); }

 private:
  // One end's operations. Message n uses buffer n mod depth.
  struct Side {
    std::unique_ptr<std::byte[]> memory;
    std::unique_ptr<verbs::MemoryRegion> region;
    uint64_t posted = 0;
    uint64_t completed = 0;  // All below it.
    uint32_t next_buffer = 0;
    uint32_t next_peer = 0;
    // With several peers, messages complete out of their turn.
    std::vector<bool> is_early;  // By buffer.
    uint32_t early = 0;
  };

  std::span<std::byte> BufferOf(const Side& side, uint64_t message) const;
  uint64_t PostLimit(const Side& side) const;
  Status OpenSide(Side& side, verbs::Device& device, verbs::Access access) const;
  Status Turn();
  template <auto kPost>
  Status Drive(Pair::End& end, Side& side);
  Status TakeOutOfTurn(const Event& event, Side& side) const;

  Workload workload_;
  std::unique_ptr<os::Crew> crew_;  // Serves both ends. Null for one core.
  Pair pair_;
  Side sending_;
  Side receiving_;
  Figures figures_;
  uint64_t packets_of_set_up_ = 0;
  std::array<Event, 64> events_;
};

}  // namespace mprud::bench

#endif  // MPRUD_TOOLS_BENCH_TRANSFER_H_
