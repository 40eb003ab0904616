// What is posted on a connection that others have pushed out of the cache is handed to it later.
// No caller may be able to tell.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/base/rare_paths.h"
#include "tests/support/network.h"

namespace mprud::test {
namespace {

class ColdTest : public testing::Test, protected Pair {
 protected:
  // Gives another connection of the two hosts many turns.
  void Cool() {
    End& near = client.Connect(server);
    End& far = Establish(near, server);
    for (int message = 0; message < 600; ++message) ASSERT_TRUE(Delivers(near, far, 8));
  }

  static uint64_t DeferredAt(Host& host) {
    const auto index = std::ranges::find(kRarePaths, "post_deferred") - kRarePaths.begin();
    return host.endpoint().counters().rare[index];
  }
};

TEST_F(ColdTest, SendsAndReceivesKeepTheirOrder) {
  Cool();
  const std::array receives{&b.Receive(10), &b.Receive(20), &b.Receive(30), &b.Receive(40)};
  const std::array sends{&a.Send(10), &a.Send(20), &a.Gather({10, 20}), &a.Send(40)};
  EXPECT_EQ(DeferredAt(client), 5U);  // The gathering send has two parts.
  EXPECT_EQ(DeferredAt(server), 4U);
  EXPECT_EQ(server.endpoint().next_deadline(), kAtOnce);
  for (size_t i = 0; i < sends.size(); ++i) EXPECT_TRUE(Arrives(*sends[i], *receives[i])) << i;
}

TEST_F(ColdTest, AReadSeesTheWriteBeforeIt) {
  const Region& region = server.Expose(3 * kMtu);
  Cool();
  const Transfer& write = a.Write(region.key, 0, region.memory.size());
  const Transfer& read = a.Read(region.key, 0, region.memory.size());
  ASSERT_EQ(DeferredAt(client), 2U);
  ASSERT_TRUE(Ends(read, Code::kOk));
  EXPECT_TRUE(read.content == write.content);
}

TEST_F(ColdTest, ACloseWaitsForWhatWasSentBeforeItAndRefusesWhatFollows) {
  Cool();
  const Transfer& receive = b.Receive(kMtu);
  const Transfer& send = a.Send(kMtu);
  ASSERT_EQ(DeferredAt(client), 1U);
  a.Close();
  EXPECT_FALSE(client.endpoint().Send(a.id(), {}, nullptr, Host::kOwnTags).ok());
  EXPECT_TRUE(Arrives(send, receive));
  EXPECT_TRUE(Closes(a, Code::kOk));
}

TEST_F(ColdTest, AnAbortEndsWhatWasPostedBeforeIt) {
  Cool();
  const Transfer& receive = a.Receive(8);
  const Transfer& send = a.Send(8);
  ASSERT_EQ(DeferredAt(client), 2U);
  a.Abort();
  EXPECT_TRUE(Ends(send, Code::kCancelled));
  EXPECT_TRUE(Ends(receive, Code::kCancelled));
}

TEST_F(ColdTest, AReceiveCanBeCancelledAtOnce) {
  Cool();
  Endpoint& endpoint = server.endpoint();
  ASSERT_TRUE(endpoint.Receive(b.id(), {}, nullptr, Host::kOwnTags).ok());
  ASSERT_EQ(DeferredAt(server), 1U);
  EXPECT_TRUE(endpoint.CancelReceive(b.id(), Host::kOwnTags));
}

TEST_F(ColdTest, AWrongTokenOrAClosedConnectionIsRefusedAtOnce) {
  End& gone = client.Connect(server);
  End& kept = client.Connect(server);
  ASSERT_TRUE(RunUntil([&] { return gone.connected() && kept.connected(); }));
  gone.Close();
  ASSERT_TRUE(Closes(gone, Code::kOk));
  for (int message = 0; message < 600; ++message) ASSERT_TRUE(Delivers(a, b, 8));
  for (const ConnectionId id : {gone.id(), {kept.id().index, kept.id().token + 2}}) {
    EXPECT_FALSE(client.endpoint().Send(id, {}, nullptr, Host::kOwnTags).ok());
    EXPECT_FALSE(client.endpoint().Receive(id, {}, nullptr, Host::kOwnTags).ok());
  }
}

}  // namespace
}  // namespace mprud::test
