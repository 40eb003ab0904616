// Injected messages that are longer than a slot, which an endpoint without RMA takes.

#include <gtest/gtest.h>

#include <cstdint>
#include <string>

#include "frontends/libfabric/protocol.h"
#include "tests/system/libfabric/node.h"
#include "tests/system/libfabric/process.h"

namespace mprud::fabric::testing {
namespace {

void OnlyMessages(fi_info& hints) { hints.caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV; }

class LongInject : public ::testing::Test {
 protected:
  // Message `tag`. The buffer is spoilt as soon as the call returns.
  ssize_t Inject(fi_addr_t to, size_t length, uint64_t tag) {
    scratch = Pattern(length, tag);
    const iovec part = {scratch.data(), length};
    const fi_msg_tagged send = {.msg_iov = &part, .iov_count = 1, .addr = to, .tag = tag};
    const ssize_t result = wants_completions ? fi_tsendmsg(a.ep, &send, FI_INJECT | FI_COMPLETION)
                                             : fi_tinject(a.ep, scratch.data(), length, to, tag);
    scratch.assign(length, 0);
    return result;
  }

  static void ExpectNext(Node& node, size_t length, uint64_t tag) {
    std::string buffer(length + 1, '!');
    node.Receive(buffer, 0, kAnyTag);
    const Outcome done = node.Next();
    ASSERT_EQ(done.err, 0);
    ASSERT_EQ(done.tag, tag);
    ASSERT_TRUE(buffer == Pattern(length, tag) + '!') << tag;
  }

  // Until the sender is stopped. Returns how many were taken.
  uint64_t InjectMany(fi_addr_t to) {
    return Flood(10'000, [&](size_t i) { return Inject(to, kMaxInParts, i); });
  }

  bool wants_completions = false;
  std::string scratch;
  Node a{OnlyMessages};
};

TEST_F(LongInject, TheSizeThatIsOfferedIsTheLimit) {
  EXPECT_EQ(Ask()->tx_attr->inject_size, 16'360);
  EXPECT_EQ(Ask(OnlyMessages)->tx_attr->inject_size, 65'536);
  EXPECT_EQ(Ask([](fi_info& hints) { hints.tx_attr->inject_size = 16'361; }), nullptr);
  EXPECT_NE(Ask([](fi_info& hints) {
              OnlyMessages(hints);
              hints.tx_attr->inject_size = 65'536;
            }),
            nullptr);
  EXPECT_EQ(Inject(a.Meet(a), 65'537, 0), -FI_EMSGSIZE);
}

TEST_F(LongInject, KeepsItsPlaceBehindAnOfferAndEndsInSilence) {
  Node b;
  const fi_addr_t to_b = a.Meet(b);
  a.Send(to_b, Pattern(200'000, 0), 0, Context(1));
  const auto lengths = {kMaxWhole, kMaxWhole + 1, 3 * kMaxWhole, kMaxInParts - 1, kMaxInParts};
  for (const size_t length : lengths) a.Post([&] { return Inject(to_b, length, length); });
  ExpectNext(b, 200'000, 0);
  for (const size_t length : lengths) ExpectNext(b, length, length);
  EXPECT_EQ(a.Next().op_context, Context(1));
  EXPECT_TRUE(a.Drain().empty());
}

// Past the receiver's budget the sender keeps copies, but of no more bytes than of short messages.
TEST_F(LongInject, AFloodIsStoppedAndNoneIsLostThoughItsSenderCloses) {
  Node b([](fi_info& hints) { hints.rx_attr->total_buffered_recv = 1 << 20; });
  const uint64_t count = InjectMany(a.Meet(b));
  EXPECT_GT(count, 100);
  EXPECT_LE(count, 16'384 / 4 + kCreditBytes / CostOf(0));
  a.CloseEndpoint();
  for (uint64_t tag = 0; tag < count; ++tag) {
    ASSERT_NO_FATAL_FAILURE(ExpectNext(b, kMaxInParts, tag));
  }
}

TEST_F(LongInject, SoIsOneThatAsksForCompletions) {
  Node b([](fi_info& hints) { hints.rx_attr->total_buffered_recv = 1 << 20; });
  wants_completions = true;
  const uint64_t count = InjectMany(a.Meet(b));
  EXPECT_LE(count, 16'384 / 4 + kCreditBytes / CostOf(0));
  ExpectNext(b, kMaxInParts, 0);
}

TEST(LongInjects, GoOnWhileStalledPeersHoldAllSlots) {
  Process sleeper;
  sleeper.Stop();
  Node a(OnlyMessages);
  const std::string sent = Pattern(kMaxInParts);
  Name name = sleeper.name();
  for (int i = 0; i < 80; ++i, ++name.endpoint) {
    const fi_addr_t stalled = a.Meet(name);
    while (fi_tinject(a.ep, sent.data(), 200, stalled, 1) == 0) continue;
  }
  Node b;
  const fi_addr_t to_b = a.Meet(b);
  for (int i = 0; i < 5; ++i) {
    std::string buffer(sent.size(), 0);
    a.Post([&] { return fi_tinject(a.ep, sent.data(), sent.size(), to_b, 1); });
    b.Receive(buffer, 1);
    EXPECT_EQ(b.Next().err, 0);
    EXPECT_TRUE(buffer == sent);
  }
  sleeper.Wake();
}

}  // namespace
}  // namespace mprud::fabric::testing
