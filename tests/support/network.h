// Hosts joined by a scripted network, in simulated time that passes only inside the Run calls.
//
// Left alone, it delivers every packet, in order, after a fixed latency. Rules change that:
//
//   Pair pair;
//   const Rule& lost = pair.On(First(Is(Kind::kChunk)), Fate::kDrop);
//   EXPECT_TRUE(pair.Delivers(pair.a, pair.b, 100'000));
//   EXPECT_EQ(lost.hits, 1);

#ifndef MPRUD_TESTS_SUPPORT_NETWORK_H_
#define MPRUD_TESTS_SUPPORT_NETWORK_H_

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "core/base/random.h"
#include "sim/nic/clock.h"
#include "tests/support/host.h"
#include "tests/support/packet.h"

namespace mprud::test {

enum class Fate : uint8_t {
  kPass,
  kDrop,
  kHold,  // It waits in its rule for Release().
  kDouble,
  kDelay,   // By a few round trips.
  kStarve,  // Strays use up every receive of its queue pair just before it arrives.
};

struct Rule {
  void Lift() { match = nullptr; }

  Match match;
  Fate fate = Fate::kPass;
  std::function<void(Packet&)> edit;
  uint64_t hits = 0;
  std::vector<Packet> held;
};

Match From(const Host& host);

class Network : public sim::Clock {
 public:
  static constexpr Duration kLatency = std::chrono::microseconds(5);
  static constexpr Duration kPatience = 4 * kPeerTimeout;

  explicit Network(uint64_t seed = 0) : random_(seed) {}

  Time now() const override { return now_; }

  Host& AddHost(const HostConfig& config = {});
  void RemoveHost(const Host& host) { nodes_.erase(host.number()); }

  // A packet meets the rules as it leaves its host, oldest first, until one does not pass it.
  Rule& On(Match match, Fate fate);
  Rule& Count(Match match) { return On(std::move(match), Fate::kPass); }
  Rule& Edit(Match match, std::function<void(Packet&)> edit);
  Match Chance(double probability);

  // Loses, doubles and delays packets, each with this probability.
  void Disturb(double probability);

  // These two go round the rules, and their packets arrive now.
  sim::Arrival Inject(const Packet& packet);
  void Release(Rule& rule);

  void RunFor(Duration time);
  testing::AssertionResult RunUntil(const std::function<bool()>& done, Duration limit = kPatience);

  // Each runs until the outcome is known, and then judges it.
  testing::AssertionResult Hits(const Rule& rule, uint64_t times = 1);
  testing::AssertionResult Ends(const Transfer& transfer, Code code);
  testing::AssertionResult Closes(const End& end, Code code);
  testing::AssertionResult Arrives(const Transfer& send, const Transfer& receive);
  testing::AssertionResult Delivers(End& from, End& to, size_t size);

  // Every host comes to hold no connection, lane, slot, buffer, operation or address handle.
  testing::AssertionResult Drains();

  // Runs until `host` has a request that follows `skipped` others.
  End& AwaitRequest(const Host& host, size_t skipped = 0);

  // Runs until both ends are connected, and returns the other one.
  End& Establish(const End& end, const Host& peer);

 private:
  struct Node {
    std::unique_ptr<Host> host;
    std::vector<Time> port_free;
  };

  struct Flight {
    Packet packet;
    bool starved = false;
  };

  void Step();
  Time NextStep() const;
  void Launch(Packet packet, Time arrival);
  void Land(const Flight& flight);

  Time now_{std::chrono::seconds(1)};
  Random random_;
  uint32_t hosts_made_ = 0;
  std::map<uint32_t, Node> nodes_;
  std::deque<Rule> rules_;
  std::multimap<Time, Flight> flights_;
};

// Two hosts with a connection between them, and nothing in flight.
struct Pair : Network {
  explicit Pair(const HostConfig& config = {}, uint64_t seed = 0) : Pair(config, config, seed) {}
  Pair(const HostConfig& of_client, const HostConfig& of_server, uint64_t seed = 0);

  // The client closes, both ends finish with success, and nothing is left behind.
  testing::AssertionResult ClosesCleanly();

  Host& client;
  Host& server;
  End& a;  // The client's.
  End& b;
};

}  // namespace mprud::test

#endif  // MPRUD_TESTS_SUPPORT_NETWORK_H_
