// What one half of a stream needs, with no connection or peer: the test plays the other half.

#ifndef MPRUD_TESTS_SUPPORT_HALF_H_
#define MPRUD_TESTS_SUPPORT_HALF_H_

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <vector>

#include "core/transport/endpoint/posting.h"
#include "core/transport/endpoint/resources.h"
#include "core/transport/position.h"
#include "sim/nic/clock.h"
#include "tests/support/host.h"
#include "tests/support/packet.h"

namespace mprud::test {

class HalfTest : public testing::Test, public sim::Clock {
 protected:
  static constexpr uint32_t kFirst = 0xfffffffe;  // Every number soon wraps.
  static constexpr uint32_t kCredit = 8;
  static constexpr uint32_t kPaths = 2;
  static inline const Position kStart{Numbers::From(kFirst), kFirst + kCredit, 0};

  HalfTest() { EXPECT_TRUE(routes_.Open(routes_.all()).ok()); }

  Time now() const override { return now_; }

  // Registered bytes that last as long as the test.
  Part Register(Bytes bytes) {
    const Bytes& kept = memory_.emplace_back(std::move(bytes));
    regions_.push_back(*host_.nic().Register(kept, verbs::Access::kWritable));
    return {kept, regions_.back().get()};
  }

  Operation* Make(Event::Kind kind, const Part& part) {
    return MakeOperation(shared_->operations.posted, kind, routes_.local(), part, ++tags_);
  }

  // What has left since the last call.
  std::vector<Packet> TakeSent() {
    shared_->ports.transmitter.Flush();
    now_ = std::max(now_, host_.nic().busy_until());
    std::vector<Packet> sent;
    for (Packet packet; host_.nic().Transmit(0, packet);) sent.push_back(packet);
    shared_->ports.transmitter.Poll(now_);
    return sent;
  }

  std::vector<Event> TakeEvents() {
    std::vector<Event> events;
    for (Fifo<Operation>& ended = shared_->operations.events; !ended.empty();) {
      events.push_back(ended.Pop()->event);
    }
    return events;
  }

  static std::vector<Packet> Only(Kind kind, std::vector<Packet> packets) {
    std::erase_if(packets, [kind](const Packet& packet) { return packet.kind() != kind; });
    return packets;
  }

  Time now_{};
  uint64_t tags_ = 0;
  Host host_{0, {}, *this};  // For its NIC.
  std::deque<Bytes> memory_;
  std::vector<std::unique_ptr<verbs::MemoryRegion>> regions_;
  std::unique_ptr<Resources> shared_ = *Resources::Open(host_.nic(), HostConfig().endpoint);
  Contact peer_{{Place{1}.gid()}, 0, 77};
  Routes routes_{shared_->ports, {0, 1}, kPaths, {&peer_, 1}, 0};
  ConnectionCounters counters_;
  ConnectionOptions options_;
  Seat seat_{shared_->peers, 0, peer_, 0};
  Ties ties_{routes_, counters_, shared_->counters.rare, options_, seat_, kMtu, 0};
};

}  // namespace mprud::test

#endif  // MPRUD_TESTS_SUPPORT_HALF_H_
