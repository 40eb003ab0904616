// Many threads on one endpoint. Run it with --config=tsan too, and at full length:
//
//   bazel test //tests/api:threads_test --test_env=OPERATIONS=1000000 --test_timeout=1800

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <mprud/mprud.hpp>
#include <string>
#include <thread>
#include <vector>

#include "tools/bench/threads/workload.h"

namespace mprud {
namespace {

uint64_t CountOperations() {
  const char* given = std::getenv("OPERATIONS");
  return given != nullptr ? std::stoull(given) : 32'000;
}

using SixtyFourThreads = testing::TestWithParam<uint32_t>;
INSTANTIATE_TEST_SUITE_P(Paths, SixtyFourThreads, testing::Values(1, 2, 4, 16),
                         testing::PrintToStringParamName());

TEST_P(SixtyFourThreads, LoseNothingAndKeepEveryCounterExact) {
  const threads::Outcome outcome =
      threads::RunWorkload({.threads = 64, .paths = GetParam(), .operations = CountOperations()});
  EXPECT_EQ(outcome.faults, "");
  EXPECT_EQ(outcome.operations, CountOperations());
}

TEST(SeveralEndpoints, WorkSideBySide) {
  const threads::Outcome outcome =
      threads::RunWorkload({.endpoints = 3, .threads = 2, .operations = 10'001});
  EXPECT_EQ(outcome.faults, "");
  EXPECT_EQ(outcome.operations, 10'001);
}

mprud_event Take(const Queue& queue) {
  mprud_event event{};
  EXPECT_EQ(queue.Poll({&event, 1}, std::chrono::seconds(30)).size(), 1);
  return event;
}

// Ends a connection in mid-transfer, each round in another way.
void ComeAndGo(const Endpoint& client, const Endpoint& server, int round) {
  std::vector<std::byte> theirs(200'000);
  std::vector<std::byte> own(theirs.size());
  const Region target(server, theirs, {.flags = MPRUD_REMOTE_READ | MPRUD_REMOTE_WRITE});
  const Queue queue(client, 8);
  const Region region(client, own);
  const Connection peer = queue.Connect(server.address());
  queue.Post(Write(peer, std::span(own).first(8), {target.key(), 0}).In(region));
  EXPECT_EQ(Take(queue).kind, MPRUD_CONNECTED);
  EXPECT_EQ(Take(queue).status, MPRUD_OK);
  queue.Post(Receive(peer, {}));
  queue.Post(
      (round % 2 == 0 ? Write(peer, own, {target.key(), 0}) : Read(peer, own, {target.key(), 0}))
          .In(region));
  if (round % 3 == 0) return;  // The destructors do it.
  EXPECT_TRUE(round % 3 == 1 ? client.Abort(peer) : client.Disconnect(peer));
  queue.Post(Send(peer, {}));
  int ended = 0;
  for (; ended <= 3 && Take(queue).kind != MPRUD_CLOSED; ++ended) continue;
  EXPECT_EQ(ended, 3);
}

TEST(Threads, MakeAndDestroyQueuesRegionsAndConnectionsAtOnce) {
  const mprud_endpoint_options options{.flags = MPRUD_ENGINE_THREAD,
                                       .device = "udp",
                                       .addresses = "127.0.0.1",
                                       .peer_timeout_ms = 60'000};
  const Endpoint client(options);
  const Endpoint server(options);
  const Queue listener(server);
  listener.Listen();
  const std::jthread acceptor([&listener](const std::stop_token& stop) {
    std::array<mprud_event, 8> events{};
    while (!stop.stop_requested()) {
      for (const mprud_event& event : listener.Poll(events, std::chrono::milliseconds(5))) {
        if (event.kind == MPRUD_CONNECT_REQUEST) listener.Accept(event.connection);
      }
    }
  });
  std::array<std::jthread, 8> workers;
  for (std::jthread& thread : workers) {
    thread = std::jthread([&] {
      for (int round = 0; round < 24; ++round) ComeAndGo(client, server, round);
    });
  }
}

}  // namespace
}  // namespace mprud
