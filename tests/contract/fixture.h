// What every case of the contract starts with: a queue pair on each device of a rig. `a` sends to
// `b`, from its read-only `source` into b's `target`.

#ifndef MPRUD_TESTS_CONTRACT_FIXTURE_H_
#define MPRUD_TESTS_CONTRACT_FIXTURE_H_

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/verbs/device.h"
#include "tests/contract/rig.h"
#include "tests/support/requests.h"

namespace mprud::contract {

using verbs::Completion;
using verbs::kGrhBytes;
using enum verbs::CompletionStatus;

inline constexpr uint32_t kQKey = 0x1234;
inline constexpr uint32_t kOtherQKey = 0x7fffffff;
inline constexpr uint32_t kDepth = 16;
inline constexpr std::byte kBlank{0xff};  // No byte of a source.

using Outcome = std::pair<uint64_t, verbs::CompletionStatus>;
using Outcomes = std::vector<Outcome>;

// Offset and length in a `source` or a `target`.
using Pieces = test::Pieces;

// Nothing that follows makes sense without the object.
template <typename T>
T Must(Result<T> made) {
  if (!made.ok()) {
    ADD_FAILURE() << made.error().message;
    std::abort();
  }
  return *std::move(made);
}

// One device, with memory, and a completion queue for each direction.
struct Side {
  explicit Side(verbs::Device& owner);

  const verbs::Address& address(uint32_t port = 0) const {
    return device.info().ports.at(port).addresses.at(0);
  }

  verbs::QueuePairConfig Config(uint32_t port = 0) const;
  std::unique_ptr<verbs::QueuePair> MakeQueuePair(uint32_t port = 0) const;
  verbs::ReceiveRequest ReceiveOf(uint64_t id, Pieces pieces = {{0, 1024}});

  verbs::Device& device;
  std::vector<std::byte> source;
  std::vector<std::byte> target;
  std::unique_ptr<verbs::MemoryRegion> source_region;
  std::unique_ptr<verbs::MemoryRegion> target_region;
  std::unique_ptr<verbs::CompletionQueue> sends;
  std::unique_ptr<verbs::CompletionQueue> receives;
};

class Contract : public testing::TestWithParam<Kind> {
 public:
  explicit Contract(bool can_sleep = false) : rig(Must(GetParam().make(can_sleep))) {}

  uint32_t mtu() const { return a.device.info().ports.at(0).mtu; }

  // A signalled send for `receiver`. Its immediate is its id.
  verbs::SendRequest SendOf(uint32_t id, Pieces pieces = {}) const;

  static void Post(verbs::QueuePair& queue_pair, const verbs::SendRequest& request);
  static void Post(verbs::QueuePair& queue_pair, const verbs::ReceiveRequest& request);

  // The limit is generous, since only a failing case waits for it.
  bool RunUntil(const std::function<bool()>& done);

  // Repeats a datagram between queue pairs of its own until one arrives. The first to an address
  // may be lost while the device looks for the neighbour.
  void Probe(const Side& from, const Side& to, const verbs::AddressHandle& way, uint32_t port = 0);

  // A handle that has been probed.
  std::unique_ptr<verbs::AddressHandle> Reach(const Side& from, const Side& to, uint32_t port = 0);

  // Waits for `count` completions, and returns those that came.
  std::vector<Completion> Await(verbs::CompletionQueue& queue, size_t count);
  Outcomes AwaitOutcomes(verbs::CompletionQueue& queue, size_t count);

  // Waits until all that `a` has sent through `handle` has arrived or been dropped, and returns
  // what `queue` then holds. It follows them with a datagram of its own.
  Outcomes Settled(verbs::CompletionQueue& queue);

  // Whether `sender` and `receiver` carry a datagram under `q_key`, with no other completion.
  testing::AssertionResult Carries(uint32_t q_key = kQKey);

  // Whether b's target at `offset` holds this piece of a's source.
  bool Holds(uint32_t offset, std::pair<uint32_t, uint32_t> piece) const;
  bool BlankFrom(size_t offset) const;

  std::unique_ptr<Rig> rig;
  Side a{rig->device(0)};
  Side b{rig->device(1)};
  std::unique_ptr<verbs::AddressHandle> handle = Reach(a, b);
  std::unique_ptr<verbs::QueuePair> sender = a.MakeQueuePair();
  std::unique_ptr<verbs::QueuePair> receiver = b.MakeQueuePair();
};

}  // namespace mprud::contract

#define MPRUD_CONTRACT_FOR(suite, trait)                                 \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(suite);                  \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(KindsWith(trait)), \
                           testing::PrintToStringParamName())

#endif  // MPRUD_TESTS_CONTRACT_FIXTURE_H_
