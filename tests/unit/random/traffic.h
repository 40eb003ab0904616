// Random operations of every kind from one end of a connection, and what each must come to.

#ifndef MPRUD_TESTS_UNIT_RANDOM_TRAFFIC_H_
#define MPRUD_TESTS_UNIT_RANDOM_TRAFFIC_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "core/base/random.h"
#include "tests/support/network.h"

namespace mprud::test {

// Runs `test` with each seed below `usual`, or below the variable SEEDS, until one fails.
void ForEachSeed(uint64_t usual, const std::function<void(uint64_t)>& test);

// Any placement, few or many paths, and pools from tiny to ample.
HostConfig DrawConfig(Random& random);

class Traffic {
 public:
  // Exposes a region at the peer, which only this traffic uses.
  Traffic(End& from, End& to, Host& peer, uint64_t seed);

  // Posts one operation. If it needs a receive, that is posted by this call or a later one.
  void Step();
  void PostReceives();

  // From now on the region's key is wrong, also for operations under way.
  void Withdraw();

  // The whole region, by another connection to its host.
  const Transfer& ReadAll(End& end) const;

  bool is_done() const;
  void ExpectAsModelled() const;

 private:
  struct Expected {
    const Transfer* transfer = nullptr;
    bool is_refused = false;
    bool uses_region = true;
    std::optional<Bytes> content;
    std::optional<uint64_t> value;
  };

  size_t DrawSize();
  void Send();
  void Write(size_t address, size_t size);
  void Atomic(size_t address);

  End& from_;
  End& to_;
  Host& peer_;
  Random random_;
  const Region* region_;
  uint64_t key_;
  Bytes model_;
  std::vector<Expected> expected_;
  std::vector<Expected> unreceived_;
};

}  // namespace mprud::test

#endif  // MPRUD_TESTS_UNIT_RANDOM_TRAFFIC_H_
