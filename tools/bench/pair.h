// Two connected endpoints on the in-memory device. Their clock moves by a fixed step each turn,
// whatever the turn took, so the same calls always run the same instructions.

#ifndef MPRUD_TOOLS_BENCH_PAIR_H_
#define MPRUD_TOOLS_BENCH_PAIR_H_

#include <chrono>
#include <memory>
#include <vector>

#include "backends/memory/network.h"
#include "backends/sealed/device.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/endpoint.h"
#include "core/verbs/device.h"

namespace mprud::bench {

// That the process has allocated and not freed.
size_t HeapBytes();

class Pair {
 public:
  // A datagram takes one turn to arrive, so a round trip is two: about that of one switch.
  static constexpr Duration kTurn = std::chrono::microseconds(2);

  struct End {
    std::unique_ptr<verbs::Device> device;
    std::unique_ptr<sealed::Device> sealed;  // In front of it, with a key.
    std::unique_ptr<Endpoint> endpoint;
    std::vector<ConnectionId> connections;  // In the same order at both ends.
    size_t unused_bytes = 0;                // Of the heap, that the endpoint took to begin with.
  };

  explicit Pair(memory::Bulk bulk) : network_(bulk) {}

  // Makes both ends, each with a seed of its own, and runs the handshakes.
  Status Connect(EndpointConfig config, uint32_t connections = 1, bool has_key = false);

  // Lets time pass until every connection is idle, and destroys the endpoints. Returns the bytes of
  // heap that a connection held, at the end where that is more.
  Result<size_t> WeighIdle();

  End& sender() { return sender_; }
  End& receiver() { return receiver_; }
  Time now() const { return now_; }
  const memory::NetworkCounters& counters() const { return network_.counters(); }

  // Carries what the ends have sent in this turn, and moves the clock.
  void EndTurn() {
    network_.Deliver();
    now_ += kTurn;
  }

 private:
  Status ConnectOnce();

  memory::Network network_;
  End sender_;
  End receiver_;
  Time now_;
};

}  // namespace mprud::bench

#endif  // MPRUD_TOOLS_BENCH_PAIR_H_
