// The size probe and the sizing of pools, on in-memory devices with faults, in simulated time.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "backends/memory/network.h"
#include "core/base/random.h"
#include "frontends/c/pools.h"
#include "tools/setup/prober.h"

namespace mprud::setup {
namespace {

using std::chrono::milliseconds;
using ::testing::Each;
using ::testing::ElementsAre;

constexpr uint32_t kPaths = 3;
constexpr Duration kStep = std::chrono::microseconds(250);

enum class Fate : uint8_t { kPass, kDrop, kDouble, kBreak };
using Judge = std::function<Fate(uint32_t path, uint32_t size)>;

class FaultyQueuePair final : public verbs::QueuePair {
 public:
  FaultyQueuePair(std::unique_ptr<verbs::QueuePair> inner, uint32_t path, const Judge& judge)
      : inner_(std::move(inner)), path_(path), judge_(judge) {}

  size_t PostSends(std::span<const verbs::SendRequest> requests) override {
    for (verbs::SendRequest request : requests) {
      const Fate fate = judge_(path_, request.entry_count == 0 ? 0 : request.entries[0].length);
      if (fate == Fate::kDrop) request.remote_q_key ^= 1;
      if (fate == Fate::kBreak) request.entries[0].key ^= 0x5555;
      if (fate == Fate::kDouble) inner_->PostSends({&request, 1});
      inner_->PostSends({&request, 1});
    }
    return requests.size();
  }
  size_t PostReceives(std::span<const verbs::ReceiveRequest> requests) override {
    return inner_->PostReceives(requests);
  }
  uint32_t number() const override { return inner_->number(); }
  Status SetQKey(uint32_t q_key) override { return inner_->SetQKey(q_key); }
  Status Reset(uint32_t q_key) override { return inner_->Reset(q_key); }

 private:
  std::unique_ptr<verbs::QueuePair> inner_;
  uint32_t path_;
  const Judge& judge_;
};

struct FaultyDevice final : verbs::Device {
  explicit FaultyDevice(memory::Network& network) : inner(network.AddDevice()) {}

  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access) override {
    if (bytes.size() > most_registered) return Error{Code::kDeviceFailure, "memlock"};
    registered = bytes.size();
    return inner->Register(bytes, access);
  }
  Result<std::unique_ptr<verbs::QueuePair>> CreateQueuePair(
      const verbs::QueuePairConfig& config) override {
    return {std::make_unique<FaultyQueuePair>(*inner->CreateQueuePair(config), made++, judge)};
  }
  Result<std::unique_ptr<verbs::AddressHandle>> CreateAddressHandle(
      const verbs::Route& route) override {
    if (handles_left-- <= 0) return Error{Code::kDeviceFailure, "no handle"};
    return inner->CreateAddressHandle(route);
  }
  Result<std::unique_ptr<verbs::CompletionQueue>> CreateCompletionQueue(uint32_t depth) override {
    return inner->CreateCompletionQueue(depth);
  }
  const verbs::DeviceInfo& info() const override { return inner->info(); }
  size_t PollEvents(std::span<verbs::DeviceEvent> /*out*/) override { return 0; }

  std::unique_ptr<verbs::Device> inner;
  Judge judge = [](uint32_t, uint32_t) { return Fate::kPass; };
  uint32_t made = 0;
  int handles_left = kPaths;
  size_t most_registered = SIZE_MAX;
  size_t registered = 0;
};

struct Hosts {
  // Returns a's results once both are done.
  std::vector<ProbeResult> Probe(const ProbeGoal& goal = {}) {
    const auto create = [](verbs::Device& device, uint64_t seed) {
      const std::vector sources(kPaths, device.info().ports[0].addresses[0].gid);
      return *Prober::Create(device, sources, UINT32_MAX, seed);
    };
    const std::unique_ptr<Prober> of_a = create(a, 1);
    const std::unique_ptr<Prober> of_b = create(b, 2);
    aimed = of_a->Aim(of_b->contacts(), goal);
    EXPECT_TRUE(of_b->Aim(of_a->contacts(), goal).ok());
    for (; !(of_a->done() && of_b->done()) && took < std::chrono::seconds(20); took += kStep) {
      of_a->Turn(Time(took));
      if (took < b_stalls_from || took >= b_stalls_until) of_b->Turn(Time(took));
      network.Deliver();
    }
    return of_a->results();
  }

  std::vector<uint32_t> Sizes(const ProbeGoal& goal = {}) {
    std::vector<uint32_t> sizes;
    for (const ProbeResult& result : Probe(goal)) sizes.push_back(result.largest);
    return sizes;
  }

  memory::Network network{memory::Bulk::kCopy};
  FaultyDevice a{network};
  FaultyDevice b{network};
  Status aimed;
  Duration took{};
  Duration b_stalls_from{};
  Duration b_stalls_until{};
};

Judge Limits(std::array<uint32_t, kPaths> limits) {
  return [limits](uint32_t path, uint32_t size) {
    return size <= limits[path] ? Fate::kPass : Fate::kDrop;
  };
}

Judge Lossy(Judge judge, uint64_t seed) {
  return [judge = std::move(judge), random = Random(seed)](uint32_t path, uint32_t size) mutable {
    if (random.Chance(0.1)) return Fate::kDrop;
    const Fate fate = judge(path, size);
    return fate == Fate::kPass && random.Chance(0.1) ? Fate::kDouble : fate;
  };
}

TEST(ProbeTest, SoundPathsTakeOneRoundTrip) {
  Hosts hosts;
  EXPECT_THAT(hosts.Sizes(), Each(memory::kMtu));
  EXPECT_LE(hosts.took, 3 * kStep);
}

TEST(ProbeTest, FindsEachPathsLimitToTheByteDespiteLossAndDuplicates) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    const auto limit = static_cast<uint32_t>(256 + Random(seed).Below(memory::kMtu - 256));
    Hosts hosts;
    hosts.a.judge = Lossy(Limits({limit, 256, memory::kMtu}), 2 * seed);
    hosts.b.judge = Lossy(hosts.b.judge, 2 * seed + 1);
    EXPECT_THAT(hosts.Sizes(), ElementsAre(limit, 256, memory::kMtu)) << seed;
    EXPECT_LT(hosts.took, milliseconds(500));
  }
}

TEST(ProbeTest, RdmaSizesArePowersOfTwo) {
  Hosts hosts;
  hosts.a.judge = Limits({1456, 4095, 511});
  EXPECT_THAT(hosts.Sizes({.powers_of_two = true}), ElementsAre(1024, 2048, 256));
}

TEST(ProbeTest, APathThatIsDeadInEitherDirectionCostsAFractionOfASecond) {
  Hosts hosts;
  hosts.a.judge = [](uint32_t path, uint32_t) { return path == 0 ? Fate::kDrop : Fate::kPass; };
  hosts.b.judge = [](uint32_t path, uint32_t) { return path == 2 ? Fate::kDrop : Fate::kPass; };
  EXPECT_THAT(hosts.Sizes(), ElementsAre(0, memory::kMtu, 0));
  EXPECT_LT(hosts.took, milliseconds(300));
}

TEST(ProbeTest, ASlowPathIsAwaitedOnASlowHostAndForADiagnosis) {
  for (const bool is_diagnosis : {false, true}) {
    Hosts hosts;
    hosts.b_stalls_until = milliseconds(is_diagnosis ? 0 : 300);
    hosts.a.judge = [&hosts](uint32_t path, uint32_t) {
      return path == 2 && hosts.took < milliseconds(1000) ? Fate::kDrop : Fate::kPass;
    };
    EXPECT_THAT(hosts.Sizes({.samples = is_diagnosis ? 1U : 0U}), Each(memory::kMtu));
  }
}

TEST(ProbeTest, WithNoPathItEndsWithinSeconds) {
  Hosts hosts;
  hosts.a.judge = [](uint32_t, uint32_t) { return Fate::kDrop; };
  EXPECT_THAT(hosts.Sizes(), Each(0));
  EXPECT_LT(hosts.took, std::chrono::seconds(4));
}

TEST(ProbeTest, APeerThatStandsStillMakesNoPathLookDeadOrNarrow) {
  for (const int steps : {0, 3}) {
    Hosts hosts;
    hosts.a.judge = Limits({1456, 3000, memory::kMtu});
    hosts.b_stalls_from = steps * kStep;
    hosts.b_stalls_until = milliseconds(1500);
    EXPECT_THAT(hosts.Sizes(), ElementsAre(1456, 3000, memory::kMtu));
  }
}

TEST(ProbeTest, AQueuePairThatBreaksIsResetAndGoesOn) {
  Hosts hosts;
  hosts.a.judge = [breaks = 3](uint32_t path, uint32_t size) mutable {
    return path == 1 && size != 0 && breaks-- > 0 ? Fate::kBreak : Fate::kPass;
  };
  EXPECT_THAT(hosts.Sizes(), Each(memory::kMtu));
}

TEST(ProbeTest, APathWithNoAddressHandleIsDeadAndNoneAtAllIsAnError) {
  Hosts some;
  some.a.handles_left = 1;
  EXPECT_THAT(some.Sizes(), ElementsAre(memory::kMtu, 0, 0));
  EXPECT_TRUE(some.aimed.ok());
  Hosts none;
  none.a.handles_left = 0;
  none.Probe();
  EXPECT_EQ(none.aimed.error().message, "no handle");
}

TEST(ProbeTest, SamplesGiveLossAndRoundTripAndADuplicateHidesNoLoss) {
  Hosts hosts;
  hosts.a.judge = [pings = 0](uint32_t path, uint32_t size) mutable {
    if (path != 1 || size != memory::kMtu) return Fate::kPass;
    return ++pings % 10 == 0 ? Fate::kDrop : Fate::kDouble;
  };
  const std::vector<ProbeResult> results = hosts.Probe({.samples = 100});
  EXPECT_EQ(results[0].lost, 0);
  EXPECT_EQ(results[1].samples, 100);
  EXPECT_EQ(results[1].lost, 10);
  EXPECT_EQ(results[1].round_trip, 2 * kStep);
}

TEST(PoolsTest, PoolsShrinkToLeaveRoomUnderTheMemlockLimit) {
  constexpr size_t kLimit = 8 << 20;
  Hosts hosts;
  for (const uint32_t pins : {1, 4}) {
    EndpointConfig config{.paths = 3};
    ASSERT_TRUE(library::CreateWithinLimit(hosts.a, pins, kLimit, 1, config).ok());
    EXPECT_LE(hosts.a.registered * pins, kLimit - (2 << 20));
    EXPECT_EQ(config.lanes, 12);
  }
  EndpointConfig config;
  ASSERT_TRUE(library::CreateWithinLimit(hosts.a, 0, kLimit, 1, config).ok());
  EXPECT_EQ(config.buffers, EndpointConfig().buffers);
  EXPECT_EQ(library::RoomToRegister(0, kLimit), SIZE_MAX);
  EXPECT_LE(library::RoomToRegister(4, kLimit), kLimit / 4);
}

TEST(PoolsTest, ARefusedRegistrationIsTriedSmallerAndThenReported) {
  Hosts hosts;
  EndpointConfig config;
  hosts.a.most_registered = 1 << 20;
  EXPECT_TRUE(library::CreateWithinLimit(hosts.a, 1, 64 << 20, 1, config).ok());
  hosts.a.most_registered = 1 << 16;
  EXPECT_EQ(library::CreateWithinLimit(hosts.a, 1, 1 << 16, 1, config).error().message, "memlock");
}

}  // namespace
}  // namespace mprud::setup
