#include <gtest/gtest.h>

#include <string>

#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

class MultiReceive : public ::testing::Test {
 protected:
  void Offer(std::string& buffer, uintptr_t context, uint64_t flags = FI_COMPLETION) const {
    const iovec part = {buffer.data(), buffer.size()};
    const fi_msg tray = {
        .msg_iov = &part, .iov_count = 1, .addr = FI_ADDR_UNSPEC, .context = Context(context)};
    ASSERT_EQ(fi_recvmsg(b.ep, &tray, FI_MULTI_RECV | flags), 0);
  }

  void Send(size_t offset, size_t length) {
    a.Post([&] { return fi_send(a.ep, &bytes[offset], length, nullptr, to_b, nullptr); });
  }

  const std::string bytes = Pattern(400'000);
  Node a;
  Node b{[](fi_info& hints) { hints.caps |= FI_MULTI_RECV; }, FI_SELECTIVE_COMPLETION};
  fi_addr_t to_b = a.Meet(b);
};

TEST_F(MultiReceive, PacksEarlyAndLateMessagesAndIsReleasedAfterTheLastHasLanded) {
  size_t least = 1000;
  ASSERT_EQ(fi_setopt(&b.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, sizeof least), 0);
  size_t length = sizeof least;
  least = 0;
  ASSERT_EQ(fi_getopt(&b.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, &length), 0);
  EXPECT_EQ(least, 1000U);

  std::string buffer(300'030 + 999, '.');
  Send(0, 100'000);
  Send(100'000, 10);
  ASSERT_EQ(a.Next().err, 0);
  Offer(buffer, 1);
  Send(100'010, 200'000);
  Send(300'010, 20);
  size_t landed = 0;
  for (int i = 1; i <= 4; ++i) {
    const Outcome got = b.Next();
    ASSERT_EQ(got.err, 0);
    EXPECT_EQ(got.op_context, Context(1));
    EXPECT_EQ(got.flags, FI_MSG | FI_RECV | (i == 4 ? FI_MULTI_RECV : 0));
    const size_t offset = static_cast<char*>(got.buf) - buffer.data();
    EXPECT_EQ(buffer.compare(offset, got.len, bytes, offset, got.len), 0);
    landed += got.len;
  }
  EXPECT_EQ(landed, 300'030U);
  EXPECT_TRUE(buffer == bytes.substr(0, landed) + std::string(999, '.'));
}

TEST_F(MultiReceive, AMessageThatDoesNotFitTheRestGoesToTheNextBuffer) {
  std::string first(1000, '.');
  std::string second(1000, '.');
  Offer(first, 1);
  Offer(second, 2);
  Send(0, 600);
  Send(0, 600);
  EXPECT_EQ(b.Next().buf, first.data());
  const Outcome released = b.Next();
  EXPECT_EQ(released.flags, FI_MULTI_RECV);
  EXPECT_EQ(released.op_context, Context(1));
  EXPECT_EQ(b.Next().buf, second.data());
  EXPECT_TRUE(first == second && first == bytes.substr(0, 600) + std::string(400, '.'));

  ASSERT_EQ(fi_cancel(&b.ep->fid, Context(2)), 0);
  const Outcome cancelled = b.Next();
  EXPECT_EQ(cancelled.err, FI_ECANCELED);
  EXPECT_EQ(cancelled.flags, FI_MSG | FI_RECV | FI_MULTI_RECV);
}

TEST_F(MultiReceive, AMessageLargerThanTheWholeBufferIsTruncated) {
  std::string buffer(100, '.');
  Offer(buffer, 1);
  Send(0, 130);
  const Outcome got = b.Next();
  EXPECT_EQ(got.err, FI_ETRUNC);
  EXPECT_EQ(got.olen, 30U);
  EXPECT_EQ(b.Next().flags, FI_MULTI_RECV);
}

TEST_F(MultiReceive, TheReleaseIsToldEvenIfNoCompletionIsWanted) {
  std::string buffer(200, '.');
  Offer(buffer, 1, 0);
  Send(0, 100);
  Send(100, 100);
  EXPECT_EQ(b.Next().flags, FI_MULTI_RECV);
  EXPECT_TRUE(buffer == bytes.substr(0, 200));
}

}  // namespace
}  // namespace mprud::fabric::testing
