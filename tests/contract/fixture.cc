#include "tests/contract/fixture.h"

#include <algorithm>
#include <array>
#include <chrono>

namespace mprud::contract {
namespace {

constexpr size_t kMemoryBytes = size_t{160} * 1024;
constexpr uint32_t kCompletionDepth = 1024;
constexpr Duration kPatience = std::chrono::seconds(20);

Outcomes OutcomesOf(std::span<const Completion> completions) {
  Outcomes outcomes;
  for (const Completion& completion : completions) {
    outcomes.emplace_back(completion.id, completion.status);
  }
  return outcomes;
}

}  // namespace

Side::Side(verbs::Device& owner)
    : device(owner),
      source(kMemoryBytes),
      target(kMemoryBytes, kBlank),
      source_region(Must(device.Register(source, verbs::Access::kReadOnly))),
      target_region(Must(device.Register(target, verbs::Access::kWritable))),
      sends(Must(device.CreateCompletionQueue(kCompletionDepth))),
      receives(Must(device.CreateCompletionQueue(kCompletionDepth))) {
  for (size_t i = 0; i < source.size(); ++i) source[i] = static_cast<std::byte>(i % 251 + 1);
}

verbs::QueuePairConfig Side::Config(uint32_t port) const {
  return {.port = port,
          .q_key = kQKey,
          .send_depth = kDepth,
          .receive_depth = kDepth,
          .send_completions = sends.get(),
          .receive_completions = receives.get()};
}

std::unique_ptr<verbs::QueuePair> Side::MakeQueuePair(uint32_t port) const {
  return Must(device.CreateQueuePair(Config(port)));
}

verbs::ReceiveRequest Side::ReceiveOf(uint64_t id, Pieces pieces) {
  return test::WithPieces(verbs::ReceiveRequest{.id = id}, pieces, target, *target_region);
}

verbs::SendRequest Contract::SendOf(uint32_t id, Pieces pieces) const {
  return test::WithPieces(test::SendTo(handle.get(), receiver->number(), kQKey, id), pieces,
                          a.source, *a.source_region);
}

void Contract::Post(verbs::QueuePair& queue_pair, const verbs::SendRequest& request) {
  EXPECT_EQ(queue_pair.PostSends({&request, 1}), 1) << "send " << request.id;
}

void Contract::Post(verbs::QueuePair& queue_pair, const verbs::ReceiveRequest& request) {
  EXPECT_EQ(queue_pair.PostReceives({&request, 1}), 1) << "receive " << request.id;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it moves the rig on.
bool Contract::RunUntil(const std::function<bool()>& done) {
  for (const Time end = rig->now() + kPatience; rig->now() < end;) {
    rig->Pump();
    if (done()) return true;
  }
  return false;
}

std::vector<Completion> Contract::Await(verbs::CompletionQueue& queue, size_t count) {
  std::vector<Completion> completions(count);
  size_t filled = 0;
  RunUntil([&] {
    filled += queue.Poll(std::span(completions).subspan(filled));
    return filled == count;
  });
  completions.resize(filled);
  return completions;
}

Outcomes Contract::AwaitOutcomes(verbs::CompletionQueue& queue, size_t count) {
  return OutcomesOf(Await(queue, count));
}

void Contract::Probe(const Side& from, const Side& to, const verbs::AddressHandle& way,
                     uint32_t port) {
  const Side near(from.device);
  Side far(to.device);
  const auto prober = near.MakeQueuePair(port);
  const auto witness = far.MakeQueuePair(port);
  Post(*witness, far.ReceiveOf(0));
  EXPECT_TRUE(RunUntil([&] {
    verbs::DeviceEvent event{};
    EXPECT_EQ(from.device.PollEvents({&event, 1}), 0);
    Post(*prober, {.handle = &way,
                   .remote_queue_pair = witness->number(),
                   .remote_q_key = kQKey,
                   .signalled = true});
    EXPECT_EQ(AwaitOutcomes(*near.sends, 1), (Outcomes{{0, kOk}}));
    rig->Pump();
    Completion completion{};
    return far.receives->Poll({&completion, 1}) == 1 || HasFailure();
  }));
}

std::unique_ptr<verbs::AddressHandle> Contract::Reach(const Side& from, const Side& to,
                                                      uint32_t port) {
  auto way = Must(from.device.CreateAddressHandle({.port = port,
                                                   .source = from.address(port),
                                                   .destination = to.address(port),
                                                   .flow_label = 1}));
  Probe(from, to, *way, port);
  return way;
}

Outcomes Contract::Settled(verbs::CompletionQueue& queue) {
  rig->Pump();
  Probe(a, b, *handle);
  rig->Pump();
  std::vector<Completion> completions(kCompletionDepth);
  return OutcomesOf(std::span(completions).first(queue.Poll(completions)));
}

testing::AssertionResult Contract::Carries(uint32_t q_key) {
  constexpr uint32_t kId = 777;
  Post(*receiver, b.ReceiveOf(kId));
  verbs::SendRequest send = SendOf(kId, {{7, 500}});
  send.remote_q_key = q_key;
  Post(*sender, send);
  for (verbs::CompletionQueue* queue : {a.sends.get(), b.receives.get()}) {
    if (const Outcomes found = AwaitOutcomes(*queue, 1); found != Outcomes{{kId, kOk}}) {
      return testing::AssertionFailure() << (queue == a.sends.get() ? "the send" : "the receive")
                                         << " gave " << testing::PrintToString(found);
    }
  }
  return testing::AssertionResult(Holds(kGrhBytes, {7, 500})) << "the bytes are wrong";
}

bool Contract::Holds(uint32_t offset, std::pair<uint32_t, uint32_t> piece) const {
  return std::ranges::equal(std::span(b.target).subspan(offset, piece.second),
                            std::span(a.source).subspan(piece.first, piece.second));
}

bool Contract::BlankFrom(size_t offset) const {
  return std::ranges::all_of(std::span(b.target).subspan(offset),
                             [](std::byte byte) { return byte == kBlank; });
}

}  // namespace mprud::contract
