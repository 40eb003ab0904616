// Very many open requests, and what holds a flood back.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <list>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "frontends/libfabric/protocol.h"
#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

constexpr size_t kQueueEntries = 16384;

class Load : public ::testing::Test {
 protected:
  // As MPI does it: a refused call is made again after a poll. Returns the completions that came.
  static size_t Insist(Node& node, const std::function<ssize_t()>& call) {
    size_t ended = 0;
    node.Post([&] {
      const ssize_t result = call();
      if (result == -FI_EAGAIN) ended += CountSuccesses(node);
      return result;
    });
    return ended;
  }

  static size_t CountSuccesses(Node& node) {
    const std::deque<Outcome> outcomes = node.Drain();
    for (const Outcome& outcome : outcomes) EXPECT_EQ(outcome.err, 0);
    return outcomes.size();
  }

  static void AwaitSuccesses(Node& node, size_t count) {
    for (size_t i = 0; i < count; ++i) ASSERT_EQ(node.Next().err, 0) << i;
  }

  // Message i has the tag i, and holds `bytes` from i on. Returns how many are still open.
  size_t SendMany(size_t count, size_t length) {
    size_t open = count;
    for (size_t i = 0; i < count; ++i) {
      open -=
          Insist(a, [&] { return fi_tsend(a.ep, &bytes[i], length, nullptr, to_b, i, nullptr); });
    }
    return open;
  }

  void ReceiveMany(const std::vector<size_t>& tags, size_t length) {
    std::string buffers(tags.size() * length, 0);
    size_t open = tags.size();
    for (const size_t tag : tags) {
      open -= Insist(b, [&] {
        return fi_trecv(b.ep, &buffers[tag * length], length, nullptr, to_a, tag, 0, nullptr);
      });
    }
    AwaitSuccesses(b, open);
    for (const size_t tag : tags) {
      ASSERT_EQ(buffers.compare(tag * length, length, bytes, tag, length), 0) << tag;
    }
  }

  static std::vector<size_t> Shuffled(size_t count) {
    std::vector<size_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    std::ranges::shuffle(numbers, std::mt19937(count));
    return numbers;
  }

  const std::string bytes = Pattern(200'000);
  Node a;
  Node b;
  fi_addr_t to_b = a.Meet(b);
  fi_addr_t to_a = b.Meet(a);
};

TEST_F(Load, SendsBeyondEveryBudgetAreTakenAndMatchedInAnyOrder) {
  constexpr size_t kCount = 100'000;
  const size_t open = SendMany(kCount + 1, 8);
  std::string last(8, 0);
  b.Receive(last, kCount);
  ASSERT_EQ(b.Next().err, 0);
  ReceiveMany(Shuffled(kCount), 8);
  AwaitSuccesses(a, open);
}

TEST_F(Load, MoreLongMessagesThanAreFetchedAtOnceArriveInAnyOrder) {
  const size_t open = SendMany(1500, kMaxWhole + 1);
  ReceiveMany(Shuffled(1500), kMaxWhole + 1);
  AwaitSuccesses(a, open);
}

TEST_F(Load, ReceivesBeyondTheQueuesSizeAreTakenAndCanBeCancelled) {
  constexpr size_t kCount = 3 * kQueueEntries;
  for (size_t i = 0; i < kCount; ++i) {
    ASSERT_EQ(fi_trecv(b.ep, nullptr, 0, nullptr, to_a, i, 0, Context(i)), 0);
  }
  for (const size_t i : Shuffled(kCount)) {
    if (i == 7) continue;
    ASSERT_EQ(fi_cancel(&b.ep->fid, Context(i)), 0);
    ASSERT_EQ(b.Next().op_context, Context(i));
  }
  a.Send(to_b, "", 7);
  EXPECT_EQ(b.Next().op_context, Context(7));
}

TEST_F(Load, HeldSendsCompleteIfTheirReceiverWaitsForWhatFollowsThem) {
  constexpr size_t kCount = 1500;  // 24 MB
  std::jthread sender([&] {
    AwaitSuccesses(a, SendMany(kCount, kMaxWhole));
    a.Send(to_b, "", kCount);
  });
  std::string none;
  b.Receive(none, kCount);
  ASSERT_EQ(b.Next().err, 0);
  sender.join();
  ReceiveMany(Shuffled(kCount), kMaxWhole);
}

TEST_F(Load, AFloodOfMessagesStopsUntilItsReceiverTakesThem) {
  Node small([](fi_info& hints) { hints.rx_attr->total_buffered_recv = 1 << 20; });
  const fi_addr_t to_small = a.Meet(small);
  std::string none;
  small.Receive(none, ~uint64_t{0});  // It does not poll, so it is not waiting.
  const size_t count =
      Flood(3 * kQueueEntries, [&](size_t i) { return fi_tinject(a.ep, nullptr, 0, to_small, i); });
  EXPECT_LE(count, kQueueEntries + kCreditBytes / CostOf(0));
  for (size_t i = 0; i < count; ++i) {
    small.Receive(none, 0, ~uint64_t{0});
    ASSERT_EQ(small.Next().tag, i);
  }
  a.Post([&] { return fi_tinject(a.ep, nullptr, 0, to_small, 0); });
}

TEST_F(Load, WritesWithDataStopAtAFullQueueAndNoneIsLost) {
  std::string target(8, 0);
  b.Register(target, FI_REMOTE_WRITE, 7);
  const auto write = [&](size_t i) { return fi_inject_writedata(a.ep, "x", 1, i, to_b, 0, 7); };
  const size_t count = Flood(3 * kQueueEntries, write);
  EXPECT_LE(count, kQueueEntries + kCreditNotices);

  // Other transfers go on.
  a.Post([&] { return fi_write(a.ep, "y", 1, nullptr, to_b, 1, 7, nullptr); });
  EXPECT_EQ(a.Next().err, 0);
  for (size_t i = 0; i < count; ++i) ASSERT_EQ(b.Next().data, i);
  a.Post([&] { return write(count); });
  EXPECT_EQ(b.Next().data, count);
}

TEST_F(Load, RefusedWritesWithDataUseUpNoCredit) {
  constexpr size_t kCount = kCreditNotices + 1;
  // Each refusal takes a round trip.
  const std::jthread poller([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::yield()) fi_cq_read(b.cq, nullptr, 0);
  });
  for (size_t i = 0; i < kCount; ++i) {
    a.Post([&] { return fi_inject_writedata(a.ep, "x", 1, i, to_b, 0, 7); });
  }
  for (size_t i = 0; i < kCount; ++i) ASSERT_EQ(a.Next().err, FI_EKEYREJECTED);
}

TEST_F(Load, EmptyMessagesIntoOneBufferStopAtAFullQueue) {
  std::string buffer(1000, 0);
  const iovec part = {buffer.data(), buffer.size()};
  const fi_msg tray = {.msg_iov = &part, .iov_count = 1, .addr = FI_ADDR_UNSPEC};
  ASSERT_EQ(fi_recvmsg(b.ep, &tray, FI_MULTI_RECV), 0);
  const size_t count =
      Flood(3 * kQueueEntries, [&](size_t /*i*/) { return fi_inject(a.ep, nullptr, 0, to_b); });
  EXPECT_LE(count, kQueueEntries + kCreditBytes / CostOf(0));
  AwaitSuccesses(b, count);
  a.Post([&] { return fi_inject(a.ep, nullptr, 0, to_b); });
  AwaitSuccesses(b, 1);
}

TEST_F(Load, AProgramThatReadsNoCompletionIsRefusedUntilItDoes) {
  const fi_msg_tagged probe = {.addr = FI_ADDR_UNSPEC};
  const auto peek = [&] { return fi_trecvmsg(a.ep, &probe, FI_PEEK); };
  size_t count = 0;
  while (count < 3 * kQueueEntries && peek() == 0) ++count;
  EXPECT_EQ(count, kQueueEntries + 1024);
  EXPECT_EQ(fi_tsend(a.ep, nullptr, 0, nullptr, to_b, 1, nullptr), -FI_EAGAIN);
  EXPECT_EQ(a.Next().err, FI_ENOMSG);
  EXPECT_EQ(peek(), 0);
  EXPECT_EQ(peek(), -FI_EAGAIN);
  EXPECT_EQ(a.Drain().size(), count);
}

// Among too many for a short search, and under more masks than there are indexes.
TEST_F(Load, TheOldestThatFitsWinsAsInAPlainList) {
  struct Entry {
    uint64_t number, tag, ignore;
    fi_addr_t from;
  };
  const auto fit = [](const Entry& receive, const Entry& message) {
    return (receive.from == FI_ADDR_UNSPEC || receive.from == message.from) &&
           ((receive.tag ^ message.tag) & ~receive.ignore) == 0;
  };
  Node c;
  const fi_addr_t from_c = c.Meet(b);
  const fi_addr_t sources[] = {to_a, b.Meet(c), FI_ADDR_UNSPEC};
  std::list<Entry> receives;
  std::list<Entry> messages;
  std::mt19937 random(1);  // NOLINT(cert-*): the same run each time.
  for (uint64_t number = 1; number <= 1500; ++number) {
    const bool is_send = random() % 10 < (number / 250 % 2 == 0 ? 9 : 1);
    const Entry entry = {number, random() % 64, random() % 8,
                         sources[random() % (is_send ? 2 : 3)]};
    if (is_send) {
      Node& sender = entry.from == to_a ? a : c;
      const fi_msg_tagged message = {
          .addr = &sender == &a ? to_b : from_c, .tag = entry.tag, .data = number};
      ASSERT_EQ(fi_tsendmsg(sender.ep, &message, FI_DELIVERY_COMPLETE | FI_REMOTE_CQ_DATA), 0);
      while (sender.Drain().empty()) fi_cq_read(b.cq, nullptr, 0);
    } else {
      ASSERT_EQ(
          fi_trecv(b.ep, nullptr, 0, nullptr, entry.from, entry.tag, entry.ignore, Context(number)),
          0);
    }
    std::list<Entry>& others = is_send ? receives : messages;
    const auto other = std::ranges::find_if(
        others, [&](const Entry& each) { return is_send ? fit(each, entry) : fit(entry, each); });
    const std::deque<Outcome> outcomes = b.Drain();
    ASSERT_EQ(outcomes.size(), other != others.end() ? 1U : 0U) << number;
    if (outcomes.empty()) {
      (is_send ? messages : receives).push_back(entry);
      continue;
    }
    ASSERT_EQ(outcomes[0].op_context, Context(is_send ? other->number : number));
    ASSERT_EQ(outcomes[0].data, is_send ? number : other->number);
    others.erase(other);
  }
}

}  // namespace
}  // namespace mprud::fabric::testing
