// Peers that stall, stop midway or speak another version, and memory that runs out.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mprud/mprud.hpp>
#include <new>
#include <span>
#include <string>
#include <thread>
#include <utility>

#include "frontends/libfabric/protocol.h"
#include "tests/system/libfabric/node.h"
#include "tests/system/libfabric/process.h"

namespace mprud::fabric::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::internal::CaptureStderr;
using ::testing::internal::GetCapturedStderr;

class Stalled : public ::testing::Test {
 protected:
  static constexpr int kManyWrites = 3000;  // More than a domain has under way.

  void SetUp() override { sleeper.Stop(); }
  void TearDown() override { sleeper.Wake(); }

  void WriteMany() {
    for (int i = 0; i < kManyWrites; ++i) {
      ASSERT_EQ(fi_write(a.ep, bytes.data(), 1, nullptr, to_sleeper, 0, 7, nullptr), 0);
    }
  }

  std::string bytes = Pattern(200);
  Process sleeper;
  Node a;
  fi_addr_t to_sleeper = a.Meet(sleeper.name());
};

TEST_F(Stalled, APeerHoldsUpNoSendToAnother) {
  int sends = 0;
  while (fi_tinject(a.ep, bytes.data(), bytes.size(), to_sleeper, 1) == 0) ++sends;
  EXPECT_EQ(sends, 128);
  WriteMany();

  Node b;
  const fi_addr_t to_b = a.Meet(b);
  for (uintptr_t i = 1; i <= 20; ++i) a.Send(to_b, bytes, 1, Context(i));
  for (uintptr_t i = 1; i <= 20; ++i) {
    const Outcome done = a.Next();
    ASSERT_EQ(done.op_context, Context(i));
    ASSERT_EQ(done.err, 0);
  }
}

TEST_F(Stalled, NorDoSoManyThatTheyHoldAllThatIsShared) {
  Name name = sleeper.name();
  for (int i = 0; i < 80; ++i, ++name.endpoint) {
    const fi_addr_t stalled = a.Meet(name);
    while (fi_tinject(a.ep, bytes.data(), bytes.size(), stalled, 1) == 0) continue;
    for (int j = 0; j < (i == 0 ? kManyWrites : 100); ++j) {
      ASSERT_EQ(fi_write(a.ep, bytes.data(), 1, nullptr, stalled, 0, 7, nullptr), 0);
    }
  }
  Node b;
  const fi_addr_t to_b = a.Meet(b);
  std::string buffer(bytes.size(), 0);
  for (int i = 0; i < 5; ++i) {
    a.Send(to_b, Pattern(bytes.size(), i), 1, Context(1));
    b.Receive(buffer, 1);
    ASSERT_EQ(b.Next().err, 0);
    EXPECT_TRUE(buffer == Pattern(bytes.size(), i));
    EXPECT_EQ(a.Next().op_context, Context(1));
  }
}

TEST_F(Stalled, ARegionCannotBeClosedWhileATransferWaitsToStart) {
  WriteMany();
  fid_mr* region = a.Register(bytes, FI_WRITE);
  ASSERT_EQ(
      fi_write(a.ep, bytes.data(), bytes.size(), fi_mr_desc(region), to_sleeper, 0, 7, Context(1)),
      0);
  EXPECT_EQ(fi_close(&region->fid), -FI_EBUSY);
  sleeper.Wake();
  for (int i = 0; i < kManyWrites; ++i) ASSERT_EQ(a.Next().op_context, nullptr);
  EXPECT_EQ(a.Next().op_context, Context(1));
  a.Close(region);
}

TEST_F(Stalled, AnEndpointThatWaitsToCloseLeavesTheDomainToOtherThreads) {
  ASSERT_EQ(fi_tinject(a.ep, bytes.data(), bytes.size(), to_sleeper, 1), 0);
  const Name closing = a.name();
  const std::jthread closer([this] { a.CloseEndpoint(); });
  // It refuses connections once it has begun to close.
  for (int error = 0; error == 0;) {
    Node caller;
    caller.Send(caller.Meet(closing), "", 1);
    error = caller.Next().err;
  }
  EXPECT_EQ(fi_close(&a.cq->fid), -FI_EBUSY);
  sleeper.Wake();
}

// The library's own API plays a provider of the next version.
class OtherVersion : public ::testing::Test {
 protected:
  static constexpr uint32_t kNext = kProtocolVersion + 1;

  mprud_event Await(mprud_kind kind) const {
    mprud_event event{};
    EXPECT_EQ(queue.Poll({&event, 1}, std::chrono::minutes(1)).size(), 1U);
    EXPECT_EQ(event.kind, kind);
    return event;
  }

  const std::string complaint = "speaks version " + std::to_string(kNext);
  Node node;
  mprud::Endpoint other{{.flags = MPRUD_ENGINE_THREAD,
                         .device = "udp",
                         .addresses = "127.0.0.1",
                         .peer_timeout_ms = 60'000}};
  mprud::Queue queue{other};
};

TEST_F(OtherVersion, ThatConnectsIsNamedAndToldOfOurs) {
  CaptureStderr();
  std::ignore = queue.Connect(node.name().Address().value_or(""),
                              {.private_data = &kNext, .private_length = sizeof kNext});
  const mprud_event answer = Await(MPRUD_CLOSED);
  EXPECT_THAT(GetCapturedStderr(), HasSubstr(complaint));
  EXPECT_EQ(answer.status, MPRUD_ERR_REJECTED);
  EXPECT_THAT(PrivateData(answer),
              ::testing::ElementsAreArray(std::as_bytes(std::span(&kProtocolVersion, 1))));
}

TEST_F(OtherVersion, ThatRefusesIsNamed) {
  queue.Listen();
  CaptureStderr();
  node.Send(node.Meet(Name::Pack(other.address(), 1).value_or(Name{})), "", 1);
  other.Reject(Await(MPRUD_CONNECT_REQUEST).connection, std::as_bytes(std::span(&kNext, 1)));
  EXPECT_EQ(node.Next().err, FI_ECONNREFUSED);
  node.CloseEndpoint();
  EXPECT_THAT(GetCapturedStderr(), HasSubstr(complaint));
}

// Here it plays a provider of this version, which sends a message of 7 bytes in parts.
class InParts : public OtherVersion {
 protected:
  void SetUp() override {
    const Greeting greeting = {.to = node.name().endpoint,
                               .from = Name::Pack(other.address(), 1).value_or(Name{})};
    connection = queue.Connect(node.name().Address().value_or(""),
                               {.private_data = &greeting, .private_length = sizeof greeting});
    Await(MPRUD_CONNECTED);
    CaptureStderr();
  }
  void TearDown() override { GetCapturedStderr(); }

  void Say(const Header& header, const std::string& body) {
    const std::string bytes =
        std::string(reinterpret_cast<const char*>(&header), sizeof header) + body;
    queue.Post({.struct_size = sizeof(mprud_operation),
                .kind = MPRUD_SEND,
                .connection = connection,
                .buffer = {bytes.data(), bytes.size()}});
    Await(MPRUD_SEND);
  }
  void Begin() {
    Say({.type = Header::Type::kWhole, .flags = Header::kTagged, .rest = 4, .tag = 1}, "abc");
  }

  mprud_connection connection = 0;
  std::string buffer = ".......";
};

TEST_F(InParts, AReceiveThatComesBetweenThemGetsAll) {
  Begin();
  node.Receive(buffer, 1);
  Say({.type = Header::Type::kPart}, "de");
  EXPECT_TRUE(node.Drain().empty());
  Say({.type = Header::Type::kPart}, "fg");
  EXPECT_EQ(node.Next().len, 7U);
  EXPECT_EQ(buffer, "abcdefg");
}

TEST_F(InParts, AShortReceiveGetsNoMoreThanItsLength) {
  ASSERT_EQ(fi_trecv(node.ep, buffer.data(), 4, nullptr, FI_ADDR_UNSPEC, 1, 0, nullptr), 0);
  Begin();
  Say({.type = Header::Type::kPart}, "de");
  Say({.type = Header::Type::kPart}, "fg");
  const Outcome got = node.Next();
  EXPECT_EQ(got.err, FI_ETRUNC);
  EXPECT_EQ(got.olen, 3U);
  EXPECT_EQ(buffer, "abcd...");
}

TEST_F(InParts, APeerThatIsLostMidwayFailsTheReceive) {
  node.Receive(buffer, 1);
  Begin();
  other.Abort(connection);
  EXPECT_EQ(node.Next().err, FI_ECONNRESET);
}

TEST_F(InParts, MoreThanWasAnnouncedEndsTheConnection) {
  node.Receive(buffer, 1);
  Begin();
  Say({.type = Header::Type::kPart}, "defgh");
  EXPECT_NE(node.Next().err, 0);
  EXPECT_EQ(buffer, "abc....");
}

std::atomic<size_t> failing_size = 0;     // Of one allocation, on any thread.
thread_local int failing_countdown = -1;  // Allocations that succeed before one fails.

bool Fails(size_t size) {
  if (size != 0 && failing_size.compare_exchange_strong(size, 0)) return true;
  return failing_countdown >= 0 && failing_countdown-- == 0;
}

void ExpectItHasStopped(const Node& node) {
  fi_cq_tagged_entry entry{};
  EXPECT_EQ(fi_cq_read(node.cq, &entry, 1), -FI_EIO);
  EXPECT_EQ(fi_trecv(node.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, 1, 0, nullptr), -FI_EIO);
}

TEST(NoMemory, ForAnUnexpectedMessageFailsWhatIsOpenAndAllCanBeClosed) {
  const std::string bytes = Pattern(12'347);
  std::string none;
  Node a;
  Node b;
  const fi_addr_t to_b = a.Meet(b);
  b.Receive(none, 1);
  const fi_addr_t to_a = b.Meet(a);
  b.Send(to_a, Pattern(100'000), 2);
  b.Send(to_a, none, 2);
  ASSERT_EQ(b.Next().err, 0);  // So the long one is on offer.
  CaptureStderr();
  failing_size = bytes.size();
  a.Post([&] { return fi_tinject(a.ep, bytes.data(), bytes.size(), to_b, 3); });
  const Outcome one = b.Next();
  const Outcome other = b.Next();
  EXPECT_THAT(GetCapturedStderr(), HasSubstr("memory ran out"));
  EXPECT_EQ(one.err, FI_EIO);
  EXPECT_EQ(other.err, FI_EIO);
  EXPECT_EQ(one.flags | other.flags, FI_TAGGED | FI_SEND | FI_RECV);
  ExpectItHasStopped(b);

  // Its peers are told, and so are those that call later.
  for (int i = 0; i < 2; ++i) {
    a.Receive(none, 9, 0, to_b, Context(1));
    Outcome told = a.Next();
    while (told.op_context != Context(1)) told = a.Next();
    EXPECT_THAT(told.err, ::testing::AnyOf(FI_ECONNRESET, FI_ECONNREFUSED));
  }
}

TEST(NoMemory, AtAnyPointOfAFirstSendLeavesAnEndpointThatCloses) {
  const std::string bytes = Pattern(100'000);
  Node gone;
  const Name refusing = gone.name();
  gone.CloseEndpoint();
  for (int allowed = 0;; ++allowed) {
    Node node;
    const fi_addr_t peer = node.Meet(refusing);
    failing_countdown = allowed;
    const ssize_t result = fi_tsend(node.ep, bytes.data(), bytes.size(), nullptr, peer, 1, nullptr);
    if (std::exchange(failing_countdown, -1) >= 0) break;
    if (result == 0) continue;
    fi_cq_tagged_entry entry{};
    EXPECT_THAT(fi_cq_read(node.cq, &entry, 1), ::testing::AnyOf(-FI_EAGAIN, -FI_EIO)) << allowed;
  }
}

TEST(NoMemory, AsAReceiveTakesAKeptMessageStopsTheDomain) {
  const std::string sent = Pattern(100'000);
  std::string buffer(sent.size(), 0);
  std::string none;
  Node a;
  Node b;
  const fi_addr_t to_b = a.Meet(b);
  a.Send(to_b, sent, 1);
  a.Send(to_b, none, 2);
  b.Receive(none, 2);
  ASSERT_EQ(b.Next().err, 0);  // So the long one is kept.
  failing_countdown = 0;
  const ssize_t result =
      fi_trecv(b.ep, buffer.data(), buffer.size(), nullptr, FI_ADDR_UNSPEC, 1, 0, nullptr);
  ASSERT_LT(std::exchange(failing_countdown, -1), 0);
  EXPECT_EQ(result, 0);
  ExpectItHasStopped(b);
}

TEST(NoMemory, InTheLibraryFailsTheReceivesThatWait) {
  std::string bytes = Pattern(1000);
  Node node;
  node.Receive(bytes, 1);
  // Each allocation of a registration fails in turn, and one of them stops the library's endpoint.
  fi_cq_tagged_entry entry{};
  for (int allowed = 0; fi_cq_read(node.cq, &entry, 1) == -FI_EAGAIN; ++allowed) {
    ASSERT_LT(allowed, 100);
    fid_mr* region = nullptr;
    failing_countdown = allowed;
    const int result = fi_mr_reg(node.domain, bytes.data(), bytes.size(), FI_REMOTE_READ, 0,
                                 allowed, 0, &region, nullptr);
    failing_countdown = -1;
    ASSERT_NE(result, 0);
  }
  EXPECT_EQ(node.Next().err, FI_EIO);
  ExpectItHasStopped(node);
}

}  // namespace
}  // namespace mprud::fabric::testing

// NOLINTBEGIN(*-no-malloc)
[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return mprud::fabric::testing::Fails(size) ? nullptr : std::malloc(size);
}
[[gnu::noinline]] void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}
// NOLINTEND(*-no-malloc)
