// Lets a test play a transport by hand, on two simulated NICs, under the checkers.

#ifndef MPRUD_TESTS_UNIT_CHECK_FIXTURE_H_
#define MPRUD_TESTS_UNIT_CHECK_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "sim/check/flow_checker.h"
#include "sim/nic/nic.h"

namespace mprud::sim {

using Bytes = std::span<std::byte>;

inline constexpr uint32_t kSize = 1000;
inline constexpr uint32_t kDepth = 2;
inline constexpr uint32_t kCount = 20;
inline constexpr uint32_t kQKey = 7;

struct ManualClock : Clock {
  Time now() const override { return time; }
  Time time;
};

// A NIC with one queue pair, on which a test posts whatever it likes.
struct Station {
  Station(uint32_t host, const Clock& clock, Findings& findings)
      : address{.gid = verbs::GidFromIpv4(0x0a000001 + host)},
        nic({.ports = {{.mtu = 4096, .addresses = {address}}}, .costs = HostCosts::Free()}, clock),
        watch(std::string("h").append(std::to_string(host)), nic, findings),
        completions(*nic.CreateCompletionQueue(1024)),
        queue_pair(*nic.CreateQueuePair({0, kQKey, 256, 256, &*completions, &*completions})) {}

  uint32_t KeyFor(Bytes bytes) {
    return regions.emplace_back(*nic.Register(bytes, verbs::Access::kWritable))->key();
  }

  verbs::Address address;
  Nic nic;
  MemoryWatch watch;
  std::vector<std::unique_ptr<verbs::MemoryRegion>> regions;
  std::unique_ptr<verbs::AddressHandle> handle;
  std::unique_ptr<verbs::CompletionQueue> completions;
  std::unique_ptr<verbs::QueuePair> queue_pair;
};

class CheckTest : public ::testing::Test {
 protected:
  CheckTest() { from_.handle = *from_.nic.CreateAddressHandle({0, from_.address, to_.address, 1}); }

  std::unique_ptr<FlowChecker> MakeFlow(uint32_t number, Content& content) {
    return *FlowChecker::Create({number,
                                 kDepth,
                                 content,
                                 from_.watch,
                                 to_.watch,
                                 clock_,
                                 findings_,
                                 *memory_,
                                 {},
                                 nullptr,
                                 {.receives = Receives::kGuarded}});
  }

  static Bytes Post(FlowChecker& flow, Role role, uint64_t message) {
    Bytes posted;
    flow.Post(role, message, [&](Bytes bytes, uint64_t) {
      posted = bytes;
      return true;
    });
    return posted;
  }
  Bytes Send(uint64_t message) { return Post(*flow_, Role::kSend, message); }
  Bytes Receive(uint64_t message) { return Post(*flow_, Role::kReceive, message); }

  void PostSlot(Bytes grh, Bytes payload) {
    const auto entry = [&](Bytes bytes) {
      return verbs::ReceiveEntry{bytes.data(), static_cast<uint32_t>(bytes.size()),
                                 to_.KeyFor(bytes)};
    };
    const verbs::ReceiveRequest request{0, 2, {entry(grh), entry(payload)}};
    ASSERT_EQ(to_.queue_pair->PostReceives({&request, 1}), 1);
  }

  void PostDatagram(Bytes bytes) {
    const verbs::SendEntry entry{bytes.data(), static_cast<uint32_t>(bytes.size()),
                                 from_.KeyFor(bytes)};
    const verbs::SendRequest request{
        0, &*from_.handle, to_.queue_pair->number(), kQKey, 0, 1, true, false, {entry}};
    ASSERT_EQ(from_.queue_pair->PostSends({&request, 1}), 1);
  }

  // Moves bytes through both NICs, and returns how many of them were labelled as payload.
  uint32_t Carry(Bytes source, Bytes destination) { return Carry(source, scratch_, destination); }
  uint32_t Carry(Bytes source, Bytes grh, Bytes destination) {
    PostSlot(grh, destination);
    PostDatagram(source);
    Datagram datagram;
    EXPECT_TRUE(from_.nic.Transmit(0, datagram));
    EXPECT_EQ(to_.nic.Receive(0, datagram), Arrival::kDelivered);
    return datagram.user_bytes;
  }

  void Complete(uint64_t message) {
    flow_->CompleteReceive(message, true, kSize);
    flow_->CompleteSend(message, true);
  }

  struct Buffers {
    Bytes sent;
    Bytes received;
  };

  // Everything but the completions.
  Buffers Transfer(uint64_t message) {
    const Buffers buffers{Send(message), Receive(message)};
    Carry(buffers.sent, buffers.received);
    return buffers;
  }

  void ExpectOnly(Rule rule, const std::string& text) {
    using ::testing::AllOf, ::testing::ElementsAre, ::testing::Field, ::testing::HasSubstr;
    EXPECT_THAT(findings_.kept(), ElementsAre(AllOf(Field(&Finding::rule, rule),
                                                    Field(&Finding::text, HasSubstr(text)))));
  }
  void ExpectQuiet() {
    flow_->CheckResting();
    for (const Finding& finding : findings_.kept()) ADD_FAILURE() << finding.text;
  }

  std::unique_ptr<PoisonedMemory> memory_ =
      *PoisonedMemory::Create(4 << 20, PoisonedMemory::Backing::kSparse);
  ManualClock clock_;
  Findings findings_{clock_};
  std::array<std::byte, verbs::kGrhBytes> scratch_{};
  Station from_{0, clock_, findings_};
  Station to_{1, clock_, findings_};
  Pattern pattern_{0, {kSize}, kCount};
  std::unique_ptr<FlowChecker> flow_ = MakeFlow(0, pattern_);
};

class OneSidedTest : public CheckTest {
 protected:
  struct Operation {
    void Land() const { std::ranges::copy(own, target.begin()); }
    void Fetch() const { std::ranges::copy(target, own.begin()); }

    Bytes own;
    Bytes target;
  };

  FlowChecker& Open(std::vector<Op> ops, bool overlap, Terms terms = {}) {
    const auto number = static_cast<uint32_t>(flows_.size() + 1);
    Pattern& content = patterns_.emplace_back(number, std::vector<uint64_t>{kSize}, kCount);
    flows_.push_back(*FlowChecker::Create({number,
                                           kDepth,
                                           content,
                                           from_.watch,
                                           to_.watch,
                                           clock_,
                                           findings_,
                                           *memory_,
                                           {std::move(ops)},
                                           overlap ? &region_ : nullptr,
                                           std::move(terms)}));
    flows_.back()->OnAccepted(1);
    flows_.back()->OnResumed(1, 0);
    return *flows_.back();
  }

  static Operation Start(FlowChecker& flow, uint64_t message) {
    Operation operation;
    flow.Post(Role::kSend, message, [&](Bytes bytes, uint64_t offset) {
      operation = {bytes, flow.memory(Role::kExposed).subspan(offset, bytes.size())};
      return true;
    });
    return operation;
  }

  static Bytes Common(const Operation& one, const Operation& other) {
    return {std::max(one.target.data(), other.target.data()),
            std::min(one.target.data(), other.target.data()) + kSize};
  }

  void ExpectFirst(Rule rule, const std::string& text) {
    ASSERT_FALSE(findings_.empty());
    EXPECT_EQ(findings_.kept()[0].rule, rule);
    EXPECT_THAT(findings_.kept()[0].text, ::testing::HasSubstr(text));
  }

  SharedRegion region_{"h1", memory_->Take(16384), 1, findings_};
  std::deque<Pattern> patterns_;
  std::vector<std::unique_ptr<FlowChecker>> flows_;
};

}  // namespace mprud::sim

#endif  // MPRUD_TESTS_UNIT_CHECK_FIXTURE_H_
