// How callers and the engine thread wait, and what an idle endpoint costs.

#include <malloc.h>
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/api/fixture.h"

namespace mprud::api_test {
namespace {

using std::chrono::milliseconds;

bool IsReadable(int descriptor, int timeout_ms) {
  pollfd watched{descriptor, POLLIN, 0};
  return poll(&watched, 1, timeout_ms) == 1;
}

// The signals that each engine thread blocks.
std::vector<uint64_t> ListEngines() {
  std::vector<uint64_t> masks;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(task.path() / "status");
    std::string line;
    if (!std::getline(status, line) || !line.ends_with("mprud-engine")) continue;
    while (std::getline(status, line)) {
      if (line.starts_with("SigBlk:")) masks.push_back(std::stoull(line.substr(7), nullptr, 16));
    }
  }
  return masks;
}

using Waiting = Joined;
IN_BOTH_MODES(Waiting);

TEST_P(Waiting, AThreadIsMadeOnlyOnRequestAndTakesNoSignalButItsOwnFaults) {
  WorkUntil([] { return ListEngines().size() == (GetParam() != 0 ? 2 : 0); });
  for (const uint64_t mask : ListEngines()) {
    EXPECT_EQ(mask >> (SIGINT - 1) & 1, 1);
    // As when a region is a mapped file that has been cut short.
    for (const int fault : {SIGSEGV, SIGBUS}) EXPECT_EQ(mask >> (fault - 1) & 1, 0);
  }
}

// A virtual machine may be charged for time that its host took, so the best of three counts.
TEST_P(Waiting, AnIdleEndpointSleepsAndThenCarriesOn) {
  constexpr milliseconds kIdle(1200);  // Long enough for the connection to be packed away.
  constexpr std::clock_t kTooMuch = CLOCKS_PER_SEC / 10;
  std::clock_t least = kTooMuch;
  for (int attempt = 0; attempt < 3 && least >= kTooMuch; ++attempt) {
    Do(client_, Write(client_.connection, {}, {}));
    const std::clock_t used_before = std::clock();
    const auto start = std::chrono::steady_clock::now();
    mprud_event event{};
    EXPECT_TRUE(client_.queue.Poll({&event, 1}, kIdle).empty());
    EXPECT_GE(std::chrono::steady_clock::now() - start, kIdle);
    least = std::min(least, std::clock() - used_before);
  }
  EXPECT_LT(least, kTooMuch);
  Do(client_, Write(client_.connection, {}, {}));
}

TEST_P(Waiting, APollWithNoLimitEndsAtAPeersMessage) {
  server_.queue.Post(Receive(server_.connection, {}));
  std::jthread sender([&] {
    std::this_thread::sleep_for(milliseconds(20));
    client_.queue.Post(Send(client_.connection, {}).WithImmediate(3));
    mprud_poll(client_.queue.get(), nullptr, 0, 0);
  });
  mprud_event event{};
  ASSERT_EQ(server_.queue.Poll({&event, 1}, Queue::kForever).size(), 1);
  EXPECT_EQ(event.value, 3);
}

TEST_P(Waiting, APollWhoseDeadlineHasPassedDoesNotWait) {
  mprud_event event{};
  EXPECT_TRUE(client_.queue.Poll({&event, 1}, std::chrono::microseconds(-1)).empty());
}

TEST_P(Waiting, APollTakesNoMoreThanItHasRoomFor) {
  const Queue queue(client_.endpoint);
  for (uint64_t context = 0; context < 3; ++context) {
    queue.Post(Write(client_.connection, {}, {}).WithContext(context));
  }
  Do(client_, Write(client_.connection, {}, {}));
  std::array<mprud_event, 2> events{};
  EXPECT_TRUE(queue.Poll({}, Queue::kForever).empty());
  EXPECT_EQ(queue.Poll(events).size(), 2);
  ASSERT_EQ(queue.Poll(events).size(), 1);
  EXPECT_EQ(events[0].context, 2);
}

TEST_P(Waiting, ABusyEndpointWorksAndKeepsTimeouts) {
  Side& busy = Add({.flags = MPRUD_BUSY_POLL});
  Join(busy);
  Do(busy, Write(busy.connection, {}, {}));
  EXPECT_TRUE(StaysEmpty(busy.queue));
}

// Polls only when the descriptor says so. Returns the first event, and adds up the wakings.
mprud_event AwaitByDescriptor(const Queue& queue, int& wakings) {
  mprud_event event{};
  do {
    if (!IsReadable(queue.Descriptor(), 30'000)) throw std::runtime_error("it stays unreadable");
    ++wakings;
  } while (queue.Poll({&event, 1}).empty());
  return event;
}

void Drain(const Queue& queue) {
  for (mprud_event event{}; !queue.Poll({&event, 1}).empty();) continue;
}

TEST_P(Waiting, TheDescriptorTellsOfPostsAndOfThePeersDatagrams) {
  const Memory& from = Register(client_, Pattern(kMiB, 1));
  const Memory& into = Register(server_, Bytes(kMiB));
  const auto side = [](const Side& own, const Operation& operation) {
    int wakings = 0;
    own.queue.Descriptor();
    for (int round = 0; round < 20; ++round) {
      Drain(own.queue);
      own.queue.Post(operation);
      EXPECT_EQ(AwaitByDescriptor(own.queue, wakings).length, kMiB);
    }
  };
  const std::jthread sender([&] {
    side(client_, Send(client_.connection, from.bytes).In(from.region));
    client_.endpoint.Abort(client_.connection);
    Drain(client_.queue);
  });
  side(server_, Receive(server_.connection, into.bytes).In(into.region));
  int wakings = 0;
  EXPECT_EQ(AwaitByDescriptor(server_.queue, wakings).kind, MPRUD_CLOSED);
  EXPECT_TRUE(into.Copy() == from.Copy());
}

TEST_P(Waiting, TheDescriptorTellsOfTimersAndOtherwiseRests) {
  const Endpoint never_polled(OnLoopback({}));
  const Side& side = Add({.peer_timeout_ms = 300});
  side.queue.Descriptor();
  Drain(side.queue);
  static_cast<void>(side.queue.Connect(never_polled.address()));
  int wakings = 0;
  EXPECT_EQ(AwaitByDescriptor(side.queue, wakings).status, MPRUD_ERR_TIMEOUT);
  EXPECT_LT(wakings, 300);
}

TEST_P(Waiting, TheDescriptorTellsOfAnEventThatAnotherQueuesPollBrought) {
  const Queue other(client_.endpoint);
  other.Descriptor();
  other.Post(Write(client_.connection, {}, {}).WithContext(4));
  Do(client_, Write(client_.connection, {}, {}));
  EXPECT_TRUE(IsReadable(other.Descriptor(), 30'000));
  EXPECT_EQ(Next(other).context, 4);
}

TEST_P(Waiting, AnotherThreadEndsAWaitOnceAndNoWakeIsLost) {
  const Side& side = Add();
  mprud_event event{};
  {
    const std::jthread waker([&] {
      std::this_thread::sleep_for(milliseconds(20));
      side.queue.Wake();
    });
    EXPECT_TRUE(side.queue.Poll({&event, 1}, Queue::kForever).empty());
  }
  side.queue.Wake();
  EXPECT_TRUE(side.queue.Poll({&event, 1}, Queue::kForever).empty());
  const auto start = std::chrono::steady_clock::now();
  EXPECT_TRUE(side.queue.Poll({&event, 1}, milliseconds(20)).empty());
  EXPECT_GE(std::chrono::steady_clock::now() - start, milliseconds(20));

  const int descriptor = side.queue.Descriptor();
  WorkUntil([&] { return side.queue.Poll({&event, 1}).empty() && !IsReadable(descriptor, 5); });
  side.queue.Wake();
  EXPECT_TRUE(IsReadable(descriptor, 0));
}

using WaitingForEngine = Joined;
INSTANTIATE_TEST_SUITE_P(, WaitingForEngine, testing::Values(MPRUD_ENGINE_THREAD), NameOfMode);

TEST_P(WaitingForEngine, TheDescriptorIsReadableFromAnEventUntilAPollFindsNone) {
  const int descriptor = client_.queue.Descriptor();
  mprud_event event{};
  // A late ring may leave it readable for nothing, until the next poll.
  const auto settles = [&] {
    client_.endpoint.Counter("duplicates");
    return client_.queue.Poll({&event, 1}).empty() && !IsReadable(descriptor, 0);
  };
  for (int round = 0; round < 200; ++round) {
    ASSERT_TRUE(round % 10 != 0 || settles());
    client_.queue.Post(Write(client_.connection, {}, {}).WithContext(round));
    do {
      ASSERT_TRUE(IsReadable(descriptor, 30'000));
    } while (client_.queue.Poll({&event, 1}).empty());
    ASSERT_EQ(event.context, round);
    ASSERT_TRUE(client_.queue.Poll({&event, 1}).empty());
  }

  const Queue late(client_.endpoint);
  late.Post(Write(client_.connection, {}, {}));
  Do(client_, Write(client_.connection, {}, {}));
  EXPECT_TRUE(IsReadable(late.Descriptor(), 0));
}

using Peers = Api;
INSTANTIATE_TEST_SUITE_P(, Peers, testing::Values(0), NameOfMode);

TEST_P(Peers, ThatAreIdleCostAtMost512BytesEach) {
  const auto heap = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  if (heap() == 0) GTEST_SKIP() << "skipped: the sanitizer's allocator keeps no such count";
  const auto add_idle = [&](int count) {
    for (; count > 0; --count) Join(client_);
    const auto until = std::chrono::steady_clock::now() + milliseconds(1100);
    while (std::chrono::steady_clock::now() < until) StaysEmpty(client_.queue);
  };
  constexpr size_t kPeers = 2000;
  const size_t before = heap();
  add_idle(kPeers);
  // Both ends are in this process.
  WorkUntil([&] { return heap() - before <= 2 * kPeers * 512; });
  Do(client_, Write(client_.connection, {}, {}));
}

}  // namespace
}  // namespace mprud::api_test
