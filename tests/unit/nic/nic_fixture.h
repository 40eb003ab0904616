// One simulated NIC with two ports, which sends to itself through the hands of the test.

#ifndef MPRUD_TESTS_UNIT_NIC_NIC_FIXTURE_H_
#define MPRUD_TESTS_UNIT_NIC_NIC_FIXTURE_H_

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/verbs/address.h"
#include "core/verbs/device.h"
#include "sim/nic/nic.h"
#include "tests/support/requests.h"

namespace mprud::sim {

class NicTest : public testing::Test, public Clock, public NicObserver {
 public:
  static constexpr uint32_t kMtu = 1024;
  static constexpr uint32_t kQKey = 0x1234;
  static constexpr uint32_t kDepth = 4;
  static constexpr uint32_t kHandles = 3;

  using Outcome = std::pair<uint64_t, verbs::CompletionStatus>;

  // Offset and length in `source` or `target`.
  using Pieces = test::Pieces;

  static verbs::Address AddressOf(uint32_t last_byte) {
    return {.gid = verbs::GidFromIpv4(0x0a000000 + last_byte)};
  }

  static NicConfig Config(std::optional<Outage> outage = Outage::kFails) {
    return {.ports = {{.mtu = kMtu, .addresses = {AddressOf(1), AddressOf(2)}},
                      {.mtu = kMtu, .addresses = {AddressOf(3)}}},
            .max_address_handles = kHandles,
            .costs = HostCosts::Free(),
            .outage = outage};
  }

  static verbs::Route LoopRoute() {
    return {.source = AddressOf(1), .destination = AddressOf(2), .flow_label = 7};
  }

  explicit NicTest(const NicConfig& config = Config()) : nic(config, *this) {
    for (size_t i = 0; i < source.size(); ++i) source[i] = static_cast<std::byte>(i % 251 + 1);
    nic.set_observer(this);
  }

  ~NicTest() override { nic.set_observer(nullptr); }

  Time now() const override { return time; }

  // The upper half of `source` is a user's message.
  Label OnRead(std::span<const std::byte> bytes) override {
    return {.user_payload = bytes.data() >= &source[source.size() / 2], .tag = ++reads};
  }
  void OnWrite(const NicWrite& write) override { writes.push_back(write); }
  void OnViolation(const Violation& violation) override { violations.push_back(violation.kind); }

  verbs::QueuePairConfig QueuePairConfig(uint32_t port = 0) const {
    return {.port = port,
            .q_key = kQKey,
            .send_depth = kDepth,
            .receive_depth = kDepth,
            .send_completions = completions.get(),
            .receive_completions = completions.get()};
  }

  std::unique_ptr<verbs::QueuePair> MakeQueuePair(uint32_t port = 0) {
    return *nic.CreateQueuePair(QueuePairConfig(port));
  }

  // Its immediate is its id.
  verbs::SendRequest SendOf(uint32_t id, Pieces pieces = {}) const {
    return test::WithPieces(test::SendTo(handle.get(), receiver->number(), kQKey, id), pieces,
                            source, *source_region);
  }

  verbs::ReceiveRequest ReceiveOf(uint64_t id, Pieces pieces = {{0, kMtu + verbs::kGrhBytes}}) {
    return test::WithPieces(verbs::ReceiveRequest{.id = id}, pieces, target, *target_region);
  }

  static bool Post(verbs::QueuePair& queue_pair, const verbs::SendRequest& request) {
    return queue_pair.PostSends({&request, 1}) == 1;
  }
  static bool Post(verbs::QueuePair& queue_pair, const verbs::ReceiveRequest& request) {
    return queue_pair.PostReceives({&request, 1}) == 1;
  }

  // A datagram for `receiver`, sent with no completion left behind.
  Datagram Emit(Pieces pieces = {}) {
    verbs::SendRequest request = SendOf(99, pieces);
    request.signalled = false;
    const auto own = MakeQueuePair();
    Datagram datagram;
    EXPECT_TRUE(Post(*own, request) && nic.Transmit(0, datagram));
    return datagram;
  }

  // The immediates of all that port 0 has to send now.
  std::vector<uint32_t> TransmitAll() {
    std::vector<uint32_t> immediates;
    for (Datagram datagram; nic.Transmit(0, datagram);) immediates.push_back(datagram.immediate);
    return immediates;
  }

  std::vector<Outcome> Outcomes() const {
    std::vector<Outcome> outcomes;
    for (verbs::Completion completion{}; completions->Poll({&completion, 1}) == 1;) {
      outcomes.emplace_back(completion.id, completion.status);
    }
    return outcomes;
  }

  bool TargetUntouched() const {
    return std::ranges::all_of(target, [](std::byte byte) { return byte == std::byte{}; });
  }

  Time time;
  uint64_t reads = 0;
  std::vector<NicWrite> writes;
  std::vector<Violation::Kind> violations;
  std::array<std::byte, 4096> source{};
  std::array<std::byte, 4096> target{};

  Nic nic;
  std::unique_ptr<verbs::MemoryRegion> source_region =
      *nic.Register(source, verbs::Access::kReadOnly);
  std::unique_ptr<verbs::MemoryRegion> target_region =
      *nic.Register(target, verbs::Access::kWritable);
  std::unique_ptr<verbs::AddressHandle> handle = *nic.CreateAddressHandle(LoopRoute());
  std::unique_ptr<verbs::CompletionQueue> completions = *nic.CreateCompletionQueue(64);
  std::unique_ptr<verbs::QueuePair> sender = MakeQueuePair();
  std::unique_ptr<verbs::QueuePair> receiver = MakeQueuePair();
};

}  // namespace mprud::sim

#endif  // MPRUD_TESTS_UNIT_NIC_NIC_FIXTURE_H_
