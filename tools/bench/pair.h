// Two connected endpoints on the in-memory device. Their clock moves by a fixed step each turn,
// whatever the turn took, so the same calls always run the same instructions.

#ifndef MPRUD_TOOLS_BENCH_PAIR_H_
#define MPRUD_TOOLS_BENCH_PAIR_H_

#include <chrono>
#include <memory>

#include "backends/memory/network.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/transport/endpoint.h"
#include "core/verbs/device.h"

namespace mprud::bench {

class Pair {
 public:
  // A datagram takes one turn to arrive, so a round trip is two: about that of one switch.
  static constexpr Duration kTurn = std::chrono::microseconds(2);

  struct End {
    std::unique_ptr<verbs::Device> device;
    std::unique_ptr<Endpoint> endpoint;
    ConnectionId connection;
  };

  explicit Pair(memory::Bulk bulk) : network_(bulk) {}

  // Makes both ends, each with a seed of its own, and runs the handshake.
  Status Connect(EndpointConfig config);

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
  memory::Network network_;
  End sender_;
  End receiver_;
  Time now_;
};

}  // namespace mprud::bench

#endif  // MPRUD_TOOLS_BENCH_PAIR_H_
