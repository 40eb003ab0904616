// Peers that pause, die or close, and children that inherit a domain.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "tests/system/libfabric/node.h"
#include "tests/system/libfabric/process.h"

namespace mprud::fabric::testing {
namespace {

using namespace std::chrono_literals;

// Only the system's word ends a connection of these nodes within the patience of a test.
class Loss : public ::testing::Test {
 protected:
  void Start(const char* timeout_ms = "", const Adjust& adjust = {}, uint64_t binding_flags = 0) {
    setenv("FI_MPRUD_PEER_TIMEOUT_MS", timeout_ms, 1);
    a = std::make_unique<Node>(adjust, binding_flags);
    unsetenv("FI_MPRUD_PEER_TIMEOUT_MS");
    to_peer = a->Meet(peer.name());
  }

  int Greet() const {
    a->Send(to_peer, "", 1, Context(9));
    return a->Next().err;
  }

  int AwaitPeer() {
    a->Receive(none, 1, 0, to_peer, Context(1));
    const Outcome outcome = a->Next();
    EXPECT_EQ(outcome.op_context, Context(1));
    return outcome.err;
  }

  Process peer;
  std::unique_ptr<Node> a;
  fi_addr_t to_peer = FI_ADDR_NOTAVAIL;
  std::string none;
};

TEST_F(Loss, SilenceEndsNothingWhileNothingWaitsForThatPeer) {
  Start("500");
  while (Greet() != 0) continue;  // A starved machine may have made it look dead.
  a->Receive(none, 1);
  a->Receive(none, 1, 0, to_peer, Context(1));
  std::this_thread::sleep_for(200ms);
  fi_cancel(&a->ep->fid, Context(1));
  EXPECT_EQ(a->Next().op_context, Context(1));
  std::this_thread::sleep_for(200ms);

  ::testing::internal::CaptureStderr();
  peer.Stop();
  std::this_thread::sleep_for(1500ms);
  EXPECT_TRUE(a->Drain().empty());
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");

  // Nor does that silence count once something waits.
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(AwaitPeer(), FI_ETIMEDOUT);
  EXPECT_GT(std::chrono::steady_clock::now() - start, 400ms);
}

TEST_F(Loss, ASilentPeerFailsSendsAndOnlyTheReceivesThatAreDirectedAtIt) {
  Start("200");
  peer.Stop();
  a->Receive(none, 1, 0, to_peer);
  a->Receive(none, 1, 0, FI_ADDR_UNSPEC, Context(1));
  a->Send(to_peer, none, 1);
  const Outcome one = a->Next();
  const Outcome other = a->Next();
  EXPECT_EQ(one.err, FI_ETIMEDOUT);
  EXPECT_EQ(other.err, FI_ETIMEDOUT);
  EXPECT_EQ(one.flags | other.flags, FI_TAGGED | FI_SEND | FI_RECV);
  EXPECT_EQ(fi_cancel(&a->ep->fid, Context(1)), 0);
}

TEST_F(Loss, AReceiveFromASilentPeerTimesOutWithOrWithoutAConnection) {
  Start("500");
  while (Greet() != 0) continue;
  peer.Stop();
  EXPECT_EQ(AwaitPeer(), FI_ETIMEDOUT);
  EXPECT_EQ(AwaitPeer(), FI_ETIMEDOUT);
}

// No operation of MPRUD's is open by then.
TEST_F(Loss, AnOfferToASilentPeerTimesOut) {
  Start("500");
  a->Send(to_peer, Pattern(100'000), 1, Context(1));
  a->Send(to_peer, "", 2, Context(2));
  // The short one, unless a starved machine has made the peer look dead already.
  const Outcome first = a->Next();
  peer.Stop();
  const Outcome offered = first.op_context == Context(1) ? first : a->Next();
  EXPECT_EQ(offered.op_context, Context(1));
  EXPECT_EQ(offered.err, FI_ETIMEDOUT);
}

TEST_F(Loss, TheLibrarysVariableSetsTheTimeoutToo) {
  setenv("MPRUD_PEER_TIMEOUT", "200ms", 1);
  Start();
  unsetenv("MPRUD_PEER_TIMEOUT");
  peer.Stop();
  EXPECT_EQ(AwaitPeer(), FI_ETIMEDOUT);
}

TEST_F(Loss, AReceiveFromADeadPeerEndsWithOrWithoutAConnection) {
  Start();
  ASSERT_EQ(Greet(), 0);
  peer.Kill();
  EXPECT_THAT(AwaitPeer(), ::testing::AnyOf(FI_ECONNRESET, FI_ECONNREFUSED));
  EXPECT_EQ(AwaitPeer(), FI_ECONNREFUSED);
}

TEST_F(Loss, EverySendThatWaitsForADeadPeerEndsWithTheCause) {
  constexpr int kSends = 5000;
  const std::string bytes = Pattern(100'000);
  Start();
  ASSERT_EQ(Greet(), 0);
  peer.Stop();
  for (int i = 0; i < kSends; ++i) {
    const size_t length = i % 2 == 0 ? 1000 : bytes.size();
    ASSERT_EQ(fi_tsend(a->ep, bytes.data(), length, nullptr, to_peer, 1, nullptr), 0);
  }
  peer.Kill();
  for (int i = 0; i < kSends; ++i) ASSERT_EQ(a->Next().err, FI_ECONNRESET) << i;
}

TEST_F(Loss, AFailedInjectHasAnErrorEntry) {
  Start();
  peer.Kill();
  ASSERT_EQ(fi_tinject(a->ep, nullptr, 0, to_peer, 1), 0);
  const Outcome outcome = a->Next();
  EXPECT_EQ(outcome.err, FI_ECONNREFUSED);
  EXPECT_EQ(outcome.op_context, nullptr);
}

TEST_F(Loss, AFailedInjectFailsTheReadOfAProgramThatFollowsEveryContext) {
  Start(
      "", [](fi_info& hints) { hints.mode = FI_CONTEXT; }, FI_SELECTIVE_COMPLETION);
  peer.Kill();
  ASSERT_EQ(fi_tinject(a->ep, nullptr, 0, to_peer, 1), 0);
  fi_cq_tagged_entry entry{};
  EXPECT_EQ(fi_cq_sread(a->cq, &entry, 1, nullptr, 60'000), -FI_ECONNREFUSED);
  EXPECT_EQ(fi_cq_read(a->cq, &entry, 1), -FI_EAGAIN);
}

TEST_F(Loss, ClosingDoesNotWaitForAStoppedPeerThatIsOwedNothing) {
  Start();
  ASSERT_EQ(Greet(), 0);
  peer.Stop();
  a->Send(to_peer, Pattern(100'000), 1);
  a->Receive(none, 1, 0, to_peer);
  a->CloseEndpoint();
}

TEST_F(Loss, ClosingWaitsForAStoppedPeerThatIsOwedAMessage) {
  Start();
  peer.Stop();
  ASSERT_EQ(fi_tinject(a->ep, nullptr, 0, to_peer, 1), 0);
  std::atomic<bool> has_closed = false;
  const std::jthread closer([&] {
    a->CloseEndpoint();
    has_closed = true;
  });
  std::this_thread::sleep_for(3s);
  EXPECT_FALSE(has_closed);
  peer.Wake();
}

TEST(Parting, EndsTheReceivesThatTheLastMessagesDoNotMeet) {
  Node a;
  std::optional<Node> b(std::in_place);
  const fi_addr_t to_b = a.Meet(*b);
  std::string buffer(4, 0);
  a.Receive(buffer, 1, 0, to_b, Context(1));
  a.Receive(buffer, 1, 0, to_b, Context(2));
  ASSERT_EQ(fi_tinject(b->ep, "text", 4, b->Meet(a), 1), 0);
  b.reset();
  EXPECT_EQ(a.Next().err, 0);
  EXPECT_EQ(buffer, "text");
  const Outcome unmet = a.Next();
  EXPECT_EQ(unmet.op_context, Context(2));
  EXPECT_THAT(unmet.err, ::testing::AnyOf(FI_ECONNABORTED, FI_ECONNREFUSED));
}

TEST(Parting, HandsOverWhatTheProgramCountsAsSentAndCutsOffTheRest) {
  constexpr uint64_t kShort = 200;
  const std::string bytes = Pattern(300'000);
  Node a;
  Node b([](fi_info& hints) { hints.rx_attr->total_buffered_recv = 1; });
  Node quiet({}, FI_SELECTIVE_COMPLETION);
  const fi_addr_t to_b = a.Meet(b);
  a.Send(to_b, bytes, kShort + 1);
  for (uint64_t i = 0; i < kShort; ++i) {
    a.Post([&] { return fi_tinject(a.ep, &bytes[i], 8000, to_b, i); });
  }
  a.CloseEndpoint();
  quiet.Send(quiet.Meet(b), bytes, kShort);
  quiet.CloseEndpoint();

  std::string buffer(bytes.size(), 0);
  for (uint64_t i = 0; i <= kShort; ++i) {
    b.Receive(buffer, i);
    const Outcome got = b.Next();
    ASSERT_EQ(got.err, 0);
    ASSERT_TRUE(buffer.substr(0, got.len) == (i < kShort ? bytes.substr(i, 8000) : bytes)) << i;
  }
  b.Receive(buffer, kShort + 1);
  EXPECT_EQ(b.Next().err, FI_ECONNABORTED);
}

// Its exit code says whether all went as it should.
[[noreturn]] void CloseInherited(const Node& node, fid_mr* region) noexcept {
  alarm(60);
  fi_cq_tagged_entry entry{};
  bool is_right = fi_tinject(node.ep, nullptr, 0, 0, 1) == -FI_EOPBADSTATE &&
                  fi_cq_sread(node.cq, &entry, 1, nullptr, -1) == -FI_EOPBADSTATE;
  for (fid_t handle : {&node.ep->fid, &region->fid, &node.cq->fid, &node.av->fid, &node.domain->fid,
                       &node.fabric->fid}) {
    is_right &= fi_close(handle) == 0;
  }
  _exit(is_right ? 0 : 1);
}

TEST(Fork, AChildClosesWhatItInheritsAndTheParentGoesOn) {
  const std::string counters = ::testing::TempDir() + "/childs-counters";
  const std::string sent = Pattern(100'000);
  std::string buffer(sent.size(), 0);
  Node a;
  Node b;
  const fi_addr_t to_b = a.Meet(b);
  fid_mr* region = a.Register(buffer, FI_SEND);
  // So that the domain's lock is mostly held as the child is made.
  const std::jthread poller([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) fi_cq_read(a.cq, nullptr, 0);
  });
  for (int i = 0; i < 5; ++i) {
    a.Send(to_b, sent, 1);
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      setenv("MPRUD_COUNTERS", counters.c_str(), 1);
      CloseInherited(a, region);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
    b.Receive(buffer, 1);
    EXPECT_EQ(b.Next().err, 0);
    EXPECT_EQ(a.Next().err, 0);
    EXPECT_TRUE(buffer == sent);
  }
  EXPECT_FALSE(std::filesystem::exists(counters));
}

}  // namespace
}  // namespace mprud::fabric::testing
