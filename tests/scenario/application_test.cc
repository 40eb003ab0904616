// Code that uses the C API, on the simulated fabric.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mprud/sim.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mprud/mprud.hpp>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace mprud {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Main = std::function<void()>;

constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kKey = 77;

// Process i runs on host hi.
mprud_status Simulate(const std::string& scenario, std::vector<Main> mains,
                      const char* override = nullptr) {
  constexpr std::array kHosts{"h0", "h1", "h2"};
  std::vector<mprud_sim_process> processes;
  processes.reserve(mains.size());
  for (Main& main : mains) {
    processes.push_back(
        {kHosts.at(processes.size()), [](void* one) { (*static_cast<Main*>(one))(); }, &main});
  }
  const std::array<const char*, 2> overrides{override, nullptr};
  return mprud_sim_run(("fabric: {leaves: 3}\n" + scenario).c_str(), overrides.data(),
                       processes.data(), processes.size());
}

mprud_event Await(const Queue& queue, mprud_kind kind,
                  std::chrono::microseconds timeout = Queue::kForever) {
  mprud_event event{};
  while (queue.Poll({&event, 1}, timeout).empty() || event.kind != kind) continue;
  return event;
}

// Two clients add to one word of a server that sleeps, and return when each of their adds ended.
std::vector<uint64_t> Count(const char* seed) {
  constexpr uint64_t kAdds = 40;
  std::string address;
  uint64_t word = 0;
  std::vector<uint64_t> times;
  const Main server = [&] {
    const Endpoint endpoint({.flags = MPRUD_ENGINE_THREAD});
    const Region region(endpoint, std::as_writable_bytes(std::span(&word, 1)),
                        {.flags = MPRUD_REMOTE_ATOMIC, .key = kKey});
    const Queue queue(endpoint);
    queue.Listen();
    address = endpoint.address();
    for (int i = 0; i < 2; ++i) queue.Accept(Await(queue, MPRUD_CONNECT_REQUEST).connection);
    EXPECT_EQ(mprud_sim_sleep_ns(500 * kMillisecond), MPRUD_OK);
  };
  const Main client = [&] {
    const Endpoint endpoint;
    const Queue queue(endpoint);
    const Connection connection = queue.Connect(address);
    for (uint64_t i = 0; i < kAdds; ++i) {
      queue.Post(FetchAdd(connection, {kKey, 0}, 1));
      EXPECT_EQ(Await(queue, MPRUD_FETCH_ADD, {}).status, MPRUD_OK);
      times.push_back(mprud_sim_now_ns());
    }
  };
  EXPECT_EQ(Simulate(R"(faults: [{kind: loss, node: "spine*", probability: 3%},
                                 {kind: duplicate, node: "spine*", probability: 10%}])",
                     {server, client, client}, seed),
            MPRUD_OK)
      << mprud_last_error();
  EXPECT_EQ(word, 2 * kAdds);
  return times;
}

TEST(ApplicationTest, TheSameSeedGivesTheSameRunAndAnotherDoesNot) {
  const std::vector<uint64_t> first = Count("seed=1");
  EXPECT_EQ(Count("seed=1"), first);
  EXPECT_NE(Count("seed=2"), first);
}

TEST(ApplicationTest, APauseHoldsAProcessAndARestartRunsItAgain) {
  std::vector<uint64_t> times;
  const Main main = [&] {
    const Endpoint endpoint;
    times.push_back(mprud_sim_now_ns());
    while (mprud_sim_now_ns() < 8 * kMillisecond && mprud_sim_sleep_ns(kMillisecond) == MPRUD_OK) {
      times.push_back(mprud_sim_now_ns());
    }
  };
  EXPECT_EQ(Simulate(R"(faults: [{kind: pause, node: h0, at: 1500us, until: 4ms},
                                 {kind: restart, node: h0, at: 4500us, until: 7ms}])",
                     {main}),
            MPRUD_OK);
  EXPECT_THAT(times, ElementsAre(0, 1'000'000, 4'000'000, 7'000'000, 8'000'000));
}

TEST(ApplicationTest, AnyPeerTimeoutThatTheCallerGivesGoesBeforeTheScenarios) {
  for (const uint32_t given : {0, 5000, 600'000}) {
    std::string address;
    const Main server = [&] {
      const Endpoint endpoint;
      address = endpoint.address();
      EXPECT_EQ(mprud_sim_sleep_ns(700'000 * kMillisecond), MPRUD_OK);
    };
    const Main client = [&] {
      const Endpoint endpoint({.peer_timeout_ms = given});
      const Queue queue(endpoint);
      static_cast<void>(queue.Connect(address));
      EXPECT_EQ(Await(queue, MPRUD_CLOSED).status, MPRUD_ERR_TIMEOUT);
      const double expected = (given != 0 ? given : 100) * 1e6;
      EXPECT_NEAR(static_cast<double>(mprud_sim_now_ns()), expected, expected / 20);
    };
    EXPECT_EQ(Simulate("limit: 800s\ntransport: {peer_timeout: 100ms}", {server, client}), MPRUD_OK)
        << mprud_last_error();
  }
}

TEST(ApplicationTest, APeerLearnsOfARestartFromTheNewProcess) {
  std::string address;
  int lives = 0;
  const Main server = [&] {
    const Endpoint endpoint;
    const Queue queue(endpoint);
    queue.Listen();
    if (++lives == 1) address = endpoint.address();
    queue.Accept(Await(queue, MPRUD_CONNECT_REQUEST).connection);
    Await(queue, MPRUD_CLOSED);
  };
  const Main client = [&] {
    const Endpoint endpoint;
    const Queue queue(endpoint);
    queue.Post(Send(queue.Connect(address), {}));
    EXPECT_EQ(Await(queue, MPRUD_SEND).status, MPRUD_ERR_RESET);
    EXPECT_GT(mprud_sim_now_ns(), 5 * kMillisecond);
    static_cast<void>(queue.Connect(address));
    EXPECT_EQ(Await(queue, MPRUD_CONNECTED).status, MPRUD_OK);
  };
  EXPECT_EQ(Simulate("faults: [{kind: restart, node: h0, at: 3ms, until: 5ms}]", {server, client}),
            MPRUD_OK)
      << mprud_last_error();
  EXPECT_EQ(lives, 2);
}

TEST(ApplicationTest, TheLimitEndsAProcessThatWaitsOrSpins) {
  for (const auto timeout : {Queue::kForever, std::chrono::microseconds(0)}) {
    const Main waiter = [timeout] { Await(Queue(Endpoint()), MPRUD_CONNECT_REQUEST, timeout); };
    EXPECT_EQ(Simulate("limit: 1s", {[] {}, waiter}), MPRUD_ERR_TIMEOUT);
    EXPECT_THAT(mprud_last_error(),
                HasSubstr("limit of 1s has come, and these had not returned: h1"));
    EXPECT_EQ(mprud_sim_now_ns(), 1000 * kMillisecond);
  }
}

TEST(ApplicationTest, AProcessThatThrowsOrWillNotStopIsNamed) {
  EXPECT_EQ(Simulate("", {[] { throw std::runtime_error("oops"); }}), MPRUD_ERR_INVALID);
  EXPECT_THAT(mprud_last_error(), HasSubstr("h0 ended with an exception: oops"));
  EXPECT_EQ(Simulate("", {[] { throw 7; }}), MPRUD_ERR_INVALID);
  EXPECT_THAT(mprud_last_error(), HasSubstr("h0 ended with an exception"));
  const Main stubborn = [] {
    for (;;) mprud_sim_sleep_ns(kMillisecond);
  };
  EXPECT_EQ(Simulate("limit: 3ms", {stubborn}), MPRUD_ERR_INVALID);
  EXPECT_THAT(mprud_last_error(), HasSubstr("h0 went on after it was stopped"));
}

TEST(ApplicationTest, AnEndpointThatOutlivesItsRunHarmsNothing) {
  std::optional<Queue> left;
  ASSERT_EQ(Simulate("", {[&] { left.emplace(Endpoint()); }}), MPRUD_OK);
  EXPECT_EQ(Simulate("", {[] { const Endpoint endpoint; }}), MPRUD_OK);
  EXPECT_EQ(mprud_poll(left->get(), nullptr, 0, 0), MPRUD_ERR_DEVICE);
  EXPECT_THAT(mprud_last_error(), HasSubstr("has ended"));
}

TEST(ApplicationTest, MistakesAreNamed) {
  const auto expect = [](mprud_status status, mprud_status right, const char* text) {
    EXPECT_EQ(status, right);
    EXPECT_THAT(mprud_last_error(), HasSubstr(text));
  };
  mprud_endpoint* handle = nullptr;
  expect(mprud_endpoint_open(nullptr, &handle), MPRUD_ERR_INVALID, "not a simulated process");
  expect(mprud_sim_sleep_ns(1), MPRUD_ERR_INVALID, "not a simulated process");
  expect(Simulate("falts: []", {[] {}}), MPRUD_ERR_INVALID, "scenario:2: unknown key 'falts'");
  expect(Simulate("transport: {kind: rc}", {[] {}}), MPRUD_ERR_INVALID, "baseline");
  expect(Simulate("", {[] {}, [] {}, [] {}}, "fabric.leaves=2"), MPRUD_ERR_INVALID, "no host 'h2'");
  const mprud_sim_process idle{"h0", [](void*) {}, nullptr};
  const std::array twice{idle, idle};
  expect(mprud_sim_run("fabric: {}\n", nullptr, twice.data(), 2), MPRUD_ERR_INVALID,
         "two processes");
  expect(mprud_sim_run("absent.yaml", nullptr, &idle, 1), MPRUD_ERR_INVALID, "absent.yaml");
  const Main inside = [&] {
    const Endpoint endpoint;
    expect(mprud_endpoint_open(nullptr, &handle), MPRUD_ERR_INVALID, "one endpoint at a time");
    expect(Simulate("", {[] {}}), MPRUD_ERR_BUSY, "another simulation");
  };
  EXPECT_EQ(Simulate("", {inside}), MPRUD_OK);
}

TEST(ApplicationTest, AScenarioFileServesWithoutItsWorkload) {
  const mprud_sim_process idle{"h1", [](void*) { mprud_sim_sleep_ns(5); }, nullptr};
  EXPECT_EQ(mprud_sim_run("sim/scenarios/link-failure.yaml", nullptr, &idle, 1), MPRUD_OK);
  EXPECT_EQ(mprud_sim_now_ns(), 5);
}

}  // namespace
}  // namespace mprud
