#include <gtest/gtest.h>
#include <pthread.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "tests/system/libfabric/node.h"

namespace mprud::fabric::testing {
namespace {

constexpr size_t kLargestWhole = 16360;

class Messages : public ::testing::Test {
 protected:
  // Afterwards all that `a` sent before has reached `b`, since sends are matched in order.
  void Flush() {
    constexpr uint64_t kTag = 0xf1a5;
    std::string none;
    b.Receive(none, kTag);
    a.Post([&] { return fi_tinject(a.ep, nullptr, 0, to_b, kTag); });
    ASSERT_EQ(b.Next().tag, kTag);
  }

  Outcome Probe(uint64_t tag, uint64_t flags, void* context, std::string* buffer = nullptr) {
    const iovec part = buffer != nullptr ? iovec{buffer->data(), buffer->size()} : iovec{};
    const fi_msg_tagged probe = {.msg_iov = &part,
                                 .iov_count = buffer != nullptr ? 1U : 0U,
                                 .addr = FI_ADDR_UNSPEC,
                                 .tag = tag,
                                 .context = context};
    b.Post([&] { return fi_trecvmsg(b.ep, &probe, flags); });
    return b.Next();
  }

  Node a;
  Node b;
  fi_addr_t to_b = a.Meet(b);
  fi_addr_t to_a = b.Meet(a);
};

// One that travels with its header, one that comes in parts, and one that is offered and fetched.
class EitherSize : public Messages, public ::testing::WithParamInterface<size_t> {
 protected:
  const size_t size = GetParam();
  const std::string first = Pattern(size, 1);
  const std::string second = Pattern(size, 2);
  std::string buffer = std::string(size, 0);
};

INSTANTIATE_TEST_SUITE_P(Messages, EitherSize, ::testing::Values(1000, 40'001, 100'001));

TEST_F(Messages, ArriveWholeAtEverySizeBeforeOrAfterTheirReceives) {
  for (const size_t size :
       {size_t{0}, size_t{1}, size_t{104}, size_t{105}, size_t{129}, kLargestWhole,
        kLargestWhole + 1, 2 * kLargestWhole, size_t{65536}, size_t{65537}, size_t{3'000'001}}) {
    for (const bool is_expected : {true, false}) {
      SCOPED_TRACE(std::to_string(size) + (is_expected ? " expected" : " unexpected"));
      const std::string sent = Pattern(size, size + is_expected);
      std::string buffer(size + 8, '.');
      const auto receive = [&] {
        return fi_recv(b.ep, buffer.data(), buffer.size(), nullptr, FI_ADDR_UNSPEC, Context(1));
      };
      if (is_expected) b.Post(receive);
      a.Post([&] { return fi_senddata(a.ep, sent.data(), size, nullptr, 77, to_b, Context(2)); });
      if (!is_expected) {
        Flush();
        b.Post(receive);
      }
      const Outcome got = b.Next();
      EXPECT_EQ(got.err, 0);
      EXPECT_EQ(got.op_context, Context(1));
      EXPECT_EQ(got.flags, FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA);
      EXPECT_EQ(got.len, size);
      EXPECT_EQ(got.data, 77U);
      EXPECT_EQ(got.source, to_a);
      EXPECT_TRUE(buffer == sent + "........");
      const Outcome done = a.Next();
      EXPECT_EQ(done.err, 0);
      EXPECT_EQ(done.op_context, Context(2));
      EXPECT_EQ(done.flags, FI_MSG | FI_SEND);
    }
  }
}

TEST_P(EitherSize, AWildcardTakesTheOldestMessageThatFits) {
  const std::string other = Pattern(size, 3);
  a.Send(to_b, other, 0x8000'0000'0000'0205);
  a.Send(to_b, first, 0x8000'0000'0000'0107);
  a.Send(to_b, second, 0x8000'0000'0000'0103);
  Flush();
  b.Receive(buffer, 0x8000'0000'0000'01ee, 0xff);
  EXPECT_EQ(b.Next().tag, 0x8000'0000'0000'0107);
  EXPECT_TRUE(buffer == first);
  b.Receive(buffer, 0, kAnyTag);
  EXPECT_EQ(b.Next().tag, 0x8000'0000'0000'0205);
  EXPECT_TRUE(buffer == other);
  b.Receive(buffer, 0, kAnyTag);
  EXPECT_EQ(b.Next().tag, 0x8000'0000'0000'0103);
  EXPECT_TRUE(buffer == second);
}

TEST_P(EitherSize, AMessageTakesTheOldestReceiveThatFits) {
  std::string wrong_tag(size, 0);
  std::string untagged(size, 0);
  std::string exact(size, 0);
  b.Post([&] { return fi_recv(b.ep, untagged.data(), size, nullptr, FI_ADDR_UNSPEC, nullptr); });
  b.Receive(wrong_tag, 0x20, 0xf);
  b.Receive(buffer, 0x10, 0xf, FI_ADDR_UNSPEC, Context(1));
  b.Receive(exact, 0x15, 0, FI_ADDR_UNSPEC, Context(2));
  a.Send(to_b, first, 0x15);
  EXPECT_EQ(b.Next().op_context, Context(1));
  a.Send(to_b, second, 0x15);
  EXPECT_EQ(b.Next().op_context, Context(2));
  EXPECT_TRUE(buffer == first && exact == second);
}

TEST_P(EitherSize, ADirectedReceivePassesOverOtherSenders) {
  Node c;
  const fi_addr_t to_c = b.Meet(c);
  a.Send(to_b, first, 1);
  Flush();
  b.Receive(buffer, 1, 0, to_c);
  c.Send(c.Meet(b), second, 1);
  EXPECT_EQ(b.Next().source, to_c);
  EXPECT_TRUE(buffer == second);
  b.Receive(buffer, 1);
  EXPECT_EQ(b.Next().source, to_a);
  EXPECT_TRUE(buffer == first);
}

TEST_P(EitherSize, APeekDescribesAMessageAndLeavesIt) {
  EXPECT_EQ(Probe(5, FI_PEEK, Context(1)).err, FI_ENOMSG);
  a.Send(to_b, first, 5);
  Flush();
  EXPECT_EQ(Probe(6, FI_PEEK, Context(1)).err, FI_ENOMSG);
  const Outcome seen = Probe(5, FI_PEEK, Context(1));
  EXPECT_EQ(seen.err, 0);
  EXPECT_EQ(seen.len, size);
  EXPECT_EQ(seen.source, to_a);
  b.Receive(buffer, 5);
  EXPECT_EQ(b.Next().len, size);
  EXPECT_TRUE(buffer == first);
}

TEST_P(EitherSize, AClaimedMessageIsKeptForItsClaimer) {
  fi_context claim{};
  a.Send(to_b, first, 5);
  a.Send(to_b, second, 5);
  Flush();
  EXPECT_EQ(Probe(5, FI_PEEK | FI_CLAIM, &claim).len, size);
  b.Receive(buffer, 5);
  EXPECT_EQ(b.Next().err, 0);
  EXPECT_TRUE(buffer == second);
  EXPECT_EQ(Probe(5, FI_PEEK, Context(1)).err, FI_ENOMSG);
  EXPECT_EQ(Probe(5, FI_CLAIM, &claim, &buffer).op_context, &claim);
  EXPECT_TRUE(buffer == first);
  const fi_msg_tagged again = {.tag = 5, .context = &claim};
  EXPECT_EQ(fi_trecvmsg(b.ep, &again, FI_CLAIM), -FI_EINVAL);
}

TEST_P(EitherSize, ADiscardedMessageIsGoneAndItsSendSucceeds) {
  fi_context claim{};
  a.Send(to_b, first, 5);
  a.Send(to_b, second, 5);
  Flush();
  EXPECT_EQ(Probe(5, FI_PEEK | FI_DISCARD, Context(1)).err, 0);
  EXPECT_EQ(Probe(5, FI_PEEK | FI_CLAIM, &claim).err, 0);
  EXPECT_EQ(Probe(5, FI_CLAIM | FI_DISCARD, &claim).err, 0);
  EXPECT_EQ(Probe(5, FI_PEEK, Context(1)).err, FI_ENOMSG);
  EXPECT_EQ(a.Next().err, 0);
  EXPECT_EQ(a.Next().err, 0);
}

TEST_P(EitherSize, TruncationFillsTheBufferAndSaysWhatWasLost) {
  for (const size_t room : {size_t{0}, size_t{10}, size - 1}) {
    buffer.assign(size, '.');
    b.Post([&] { return fi_trecv(b.ep, buffer.data(), room, nullptr, to_a, 9, 0, Context(1)); });
    a.Send(to_b, first, 9);
    const Outcome got = b.Next();
    EXPECT_EQ(got.err, FI_ETRUNC);
    EXPECT_EQ(got.op_context, Context(1));
    EXPECT_EQ(got.tag, 9U);
    EXPECT_EQ(got.len, room);
    EXPECT_EQ(got.olen, size - room);
    EXPECT_TRUE(buffer == first.substr(0, room) + std::string(size - room, '.'));
    EXPECT_EQ(a.Next().err, 0);
  }
}

TEST_F(Messages, ACancelledReceiveTakesNothing) {
  std::string cancelled(4, '.');
  std::string buffer(4, '.');
  b.Receive(cancelled, 1, 0, FI_ADDR_UNSPEC, Context(1));
  b.Receive(buffer, 1, 0, FI_ADDR_UNSPEC, Context(2));
  ASSERT_EQ(fi_cancel(&b.ep->fid, Context(1)), 0);
  EXPECT_EQ(b.Next().err, FI_ECANCELED);
  a.Post([&] { return fi_tinject(a.ep, "text", 4, to_b, 1); });
  EXPECT_EQ(b.Next().op_context, Context(2));
  EXPECT_EQ(cancelled + buffer, "....text");
  EXPECT_EQ(fi_cancel(&b.ep->fid, Context(2)), -FI_ENOENT);
}

TEST_F(Messages, MatchCompleteWaitsForTheReceive) {
  std::string sent = "text";
  std::string buffer(4, 0);
  const iovec part = {sent.data(), sent.size()};
  const fi_msg_tagged message = {.msg_iov = &part, .iov_count = 1, .addr = to_b, .tag = 1};
  a.Post([&] { return fi_tsendmsg(a.ep, &message, FI_MATCH_COMPLETE); });
  Flush();
  EXPECT_TRUE(a.Drain().empty());
  b.Receive(buffer, 1);
  EXPECT_EQ(a.Next().err, 0);
  EXPECT_EQ(buffer, sent);
}

TEST_F(Messages, DeliveryCompleteNeedsNoReceiveButFillsOneThatWaits) {
  std::string sent = "text";
  std::string buffer(4, 0);
  const iovec from = {sent.data(), sent.size()};
  const iovec into = {buffer.data(), buffer.size()};
  const fi_msg message = {.msg_iov = &from, .iov_count = 1, .addr = to_b};
  const fi_msg receive = {.msg_iov = &into, .iov_count = 1, .addr = to_a};
  ASSERT_EQ(fi_recvmsg(b.ep, &receive, FI_TRANSMIT_COMPLETE), 0);
  for (const char* text : {"text", "more"}) {
    std::memcpy(sent.data(), text, 4);
    ASSERT_EQ(fi_sendmsg(a.ep, &message, FI_DELIVERY_COMPLETE), 0);
    EXPECT_EQ(a.Next().err, 0);
    EXPECT_EQ(buffer, "text");
  }
  ASSERT_EQ(fi_recvmsg(b.ep, &receive, FI_DELIVERY_COMPLETE), 0);
  EXPECT_EQ(buffer, "more");
}

TEST_F(Messages, DeliveryCompleteInPartsEndsWithOrWithoutAReceive) {
  for (const bool is_expected : {true, false, true}) {
    std::string sent = Pattern(50'000, is_expected ? 1 : 2);
    std::string buffer(sent.size(), 0);
    if (is_expected) b.Receive(buffer, 1);
    const iovec part = {sent.data(), sent.size()};
    const fi_msg_tagged send = {
        .msg_iov = &part, .iov_count = 1, .addr = to_b, .tag = 1, .context = Context(1)};
    a.Post([&] { return fi_tsendmsg(a.ep, &send, FI_COMPLETION | FI_DELIVERY_COMPLETE); });
    const Outcome done = a.Next();
    EXPECT_EQ(done.err, 0);
    EXPECT_EQ(done.op_context, Context(1));
    EXPECT_EQ(b.Drain().size(), is_expected ? 1 : 0);
    if (!is_expected) {
      b.Receive(buffer, 1);
      EXPECT_EQ(b.Next().err, 0);
    }
    EXPECT_TRUE(buffer == sent);
  }
}

TEST_F(Messages, WhatWasInjectedIsDeliveredThoughItsSenderClosesAtOnce) {
  for (uint64_t i = 0; i < 100; ++i) {
    const std::string sent = Pattern(5000, i);
    a.Post([&] { return fi_tinject(a.ep, sent.data(), sent.size(), to_b, i); });
  }
  a.CloseEndpoint();
  EXPECT_TRUE(a.Drain().empty());
  std::string buffer(5000, 0);
  for (uint64_t i = 0; i < 100; ++i) {
    b.Receive(buffer, 0, kAnyTag);
    ASSERT_EQ(b.Next().tag, i);
    ASSERT_TRUE(buffer == Pattern(5000, i));
  }
}

TEST_P(EitherSize, AnEndpointSendsToItself) {
  a.Receive(buffer, 1);
  a.Send(a.Meet(a), first, 1);
  EXPECT_EQ(a.Next().err, 0);
  EXPECT_EQ(a.Next().err, 0);
  EXPECT_TRUE(buffer == first);
}

TEST_P(EitherSize, EndpointsOfOneDomainEachGetTheirOwn) {
  fid_ep* const own = b.ep;
  fid_ep* sibling = nullptr;
  ASSERT_EQ(fi_endpoint(b.domain, Ask().get(), &sibling, nullptr), 0);
  EXPECT_EQ(fi_recv(sibling, nullptr, 0, nullptr, FI_ADDR_UNSPEC, nullptr), -FI_EOPBADSTATE);
  EXPECT_EQ(fi_enable(sibling), -FI_ENOAV);
  ASSERT_EQ(fi_ep_bind(sibling, &b.av->fid, 0), 0);
  ASSERT_EQ(fi_ep_bind(sibling, &b.cq->fid, FI_RECV), 0);
  ASSERT_EQ(fi_enable(sibling), 0);
  a.Send(to_b, first, 1);
  Flush();

  b.ep = sibling;
  b.Receive(buffer, 1);
  a.Send(a.Meet(b), second, 1);
  EXPECT_EQ(b.Next().err, 0);
  EXPECT_TRUE(buffer == second);
  b.CloseEndpoint();

  b.ep = own;
  b.Receive(buffer, 1);
  EXPECT_EQ(b.Next().err, 0);
  EXPECT_TRUE(buffer == first);
}

TEST_F(Messages, ThreadsShareAnEndpoint) {
  constexpr uint64_t kEach = 500;
  std::vector<std::jthread> threads;
  for (const uint64_t tag : {0, 1, 2}) {
    threads.emplace_back([this, tag] {
      for (uint64_t i = 0; i < kEach; ++i) {
        a.Post([&] { return fi_tinjectdata(a.ep, nullptr, 0, i, to_b, tag); });
      }
    });
  }
  std::vector<uint64_t> next(threads.size());
  std::string none;
  for (uint64_t i = 0; i < kEach * next.size(); ++i) {
    b.Receive(none, 0, kAnyTag);
    const Outcome got = b.Next();
    ASSERT_EQ(got.data, next.at(got.tag)++);
  }
}

TEST_F(Messages, AThreadIsNotCancelledInsideASend) {
  ssize_t result = -1;
  int state = PTHREAD_CANCEL_DISABLE;
  std::thread([&] {
    pthread_cancel(pthread_self());
    result = fi_tsend(a.ep, nullptr, 0, nullptr, to_b, 1, nullptr);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
  }).join();
  ASSERT_EQ(result, 0);
  EXPECT_EQ(state, PTHREAD_CANCEL_ENABLE);
  EXPECT_EQ(a.Next().err, 0);
}

TEST_F(Messages, StayInOrderWhenBothSidesConnectAtOnce) {
  const auto exchange = [](Node& node, fi_addr_t peer) {
    for (uint64_t i = 0; i < 200; ++i) {
      node.Post([&] { return fi_tinject(node.ep, nullptr, 0, peer, i); });
    }
    std::string none;
    for (uint64_t i = 0; i < 200; ++i) {
      node.Receive(none, 0, kAnyTag);
      ASSERT_EQ(node.Next().tag, i);
    }
  };
  const std::jthread other([&] { exchange(b, to_a); });
  exchange(a, to_b);
}

// One side moves to the other's connection at the first pause in which nothing is open.
TEST_F(Messages, StayInOrderAcrossPausesAfterBothSidesHaveConnected) {
  constexpr size_t kSizes[] = {0, 100'000, 1000, 40'000, 16'000};
  constexpr uint64_t kBurst = 7;
  const auto exchange = [&](Node& node, fi_addr_t peer) {
    std::string buffer(100'000, 0);
    for (uint64_t first = 0; first < 10 * kBurst; first += kBurst) {
      for (uint64_t i = first; i < first + kBurst; ++i) {
        node.Send(peer, Pattern(kSizes[i % 5], i), i);
      }
      node.Receive(buffer, 0, kAnyTag);
      for (uint64_t next = first, open = 2 * kBurst; open > 0; --open) {
        const Outcome done = node.Next();
        ASSERT_EQ(done.err, 0);
        if ((done.flags & FI_RECV) == 0) continue;
        ASSERT_EQ(done.tag, next);
        ASSERT_TRUE(buffer.substr(0, done.len) == Pattern(kSizes[next % 5], next));
        if (++next < first + kBurst) node.Receive(buffer, 0, kAnyTag);
      }
    }
  };
  const std::jthread other([&] { exchange(b, to_a); });
  exchange(a, to_b);
}

TEST_F(Messages, ASendToAClosedEndpointFails) {
  b.CloseEndpoint();
  const std::string sent = Pattern(100'000);
  a.Send(to_b, sent, 1, Context(1));
  const Outcome done = a.Next();
  EXPECT_EQ(done.err, FI_ECONNREFUSED);
  EXPECT_EQ(done.op_context, Context(1));
}

TEST_F(Messages, AnOfferFailsWhenItsReceiverCloses) {
  const std::string sent = Pattern(100'000);
  a.Send(to_b, sent, 1);
  Flush();
  b.CloseEndpoint();
  EXPECT_EQ(a.Next().err, FI_ECONNABORTED);
}

// A send completes once the receiver has its bytes, so completions count what it keeps.
TEST(Unexpected, AFloodStaysWithItsSenderAndCanStillBeMatchedInAnyOrder) {
  constexpr size_t kBudget = 1 << 20;
  constexpr size_t kAllowance = 384 << 10;
  constexpr size_t kSize = 8000;
  constexpr size_t kCount = 1000;
  std::vector<std::string> sent;
  for (uint64_t i = 0; i < kCount; ++i) sent.push_back(Pattern(kSize, i));
  Node a;
  Node b([](fi_info& hints) { hints.rx_attr->total_buffered_recv = kBudget; });
  const fi_addr_t to_b = a.Meet(b);
  for (uint64_t i = 0; i < kCount; ++i) a.Send(to_b, sent[i], i, Context(i));

  std::string buffer(kSize, 0);
  b.Receive(buffer, kCount - 1);
  EXPECT_EQ(b.Next().err, 0);
  EXPECT_TRUE(buffer == sent.back());
  size_t kept = 0;
  while (a.Next().op_context != Context(kCount - 1)) ++kept;
  EXPECT_GE(kept * kSize, kBudget / 2);
  EXPECT_LE(kept * kSize, kBudget + kAllowance);

  std::vector<std::string> buffers(kCount - 1, buffer);
  for (std::string& each : buffers) b.Receive(each, 0, kAnyTag);
  for (uint64_t i = 0; i < kCount - 1; ++i) ASSERT_EQ(b.Next().err, 0);
  for (uint64_t i = 0; i < kCount - 1; ++i) ASSERT_TRUE(buffers[i] == sent[i]) << i;
  for (size_t i = kept + 1; i < kCount; ++i) ASSERT_EQ(a.Next().err, 0);

  // The sender has credit again, so this needs no receive.
  a.Send(to_b, sent.front(), 0);
  EXPECT_EQ(a.Next().err, 0);
}

TEST(Completions, SelectiveOnesAreOnlyThoseAskedFor) {
  Node a({}, FI_SELECTIVE_COMPLETION);
  Node b;
  const fi_addr_t to_b = a.Meet(b);
  fi_msg message = {.addr = to_b, .context = Context(1)};
  a.Post([&] { return fi_sendmsg(a.ep, &message, 0); });
  message.context = Context(2);
  a.Post([&] { return fi_sendmsg(a.ep, &message, FI_COMPLETION); });
  EXPECT_EQ(a.Next().op_context, Context(2));
  EXPECT_TRUE(a.Drain().empty());
}

TEST(Counters, ShowThatALargeUnexpectedMessageLandsInPlace) {
  const std::string sent = Pattern(8 << 20);
  std::string buffer(sent.size(), 0);
  Node a;
  const std::string line = CountersOf([&](Node& b) {
    a.Send(a.Meet(b), sent, 1);
    const fi_msg_tagged probe = {.addr = FI_ADDR_UNSPEC, .tag = 1};
    do {
      b.Post([&] { return fi_trecvmsg(b.ep, &probe, FI_PEEK); });
    } while (b.Next().err == FI_ENOMSG);
    b.Receive(buffer, 1);
    EXPECT_EQ(b.Next().err, 0);
    EXPECT_TRUE(buffer == sent);
  });
  EXPECT_GE(Counter(line, "bytes_received"), sent.size()) << line;
  EXPECT_GT(Counter(line, "chunks_in_place"), 4 * Counter(line, "chunks_copied")) << line;
}

TEST(Counters, ThatCannotBeWrittenNameTheCause) {
  ::testing::internal::CaptureStderr();
  setenv("MPRUD_COUNTERS", "/dev/full", 1);
  { const Node node; }
  unsetenv("MPRUD_COUNTERS");
  EXPECT_NE(::testing::internal::GetCapturedStderr().find(std::strerror(ENOSPC)),
            std::string::npos);
}

}  // namespace
}  // namespace mprud::fabric::testing
