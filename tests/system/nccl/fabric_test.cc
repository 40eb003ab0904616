// The plugin's own code on the simulated fabric.

#include <gtest/gtest.h>
#include <mprud/sim.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include "frontends/nccl/plugin.h"
#include "frontends/nccl/tables.h"
#include "tests/system/nccl/ring.h"

namespace mprud::nccl {

// Each simulated process is a thread.
Plugin& PluginOfProcess() {
  thread_local Plugin plugin;
  return plugin;
}

namespace driver {
namespace {

const Table kTables[] = {&ncclNetPlugin_v8, &ncclNetPlugin_v9, &ncclNetPlugin_v10,
                         &ncclNetPlugin_v11, &ncclNetPlugin_v12};

// All ranks are connected by then, and begin together.
constexpr uint64_t kStartNs = 10'000'000;

struct Tally {
  size_t finished = 0;
  size_t wrong_sums = 0;
  uint64_t retransmissions = 0;
  uint64_t duplicates = 0;
  uint64_t end_ns = 0;
};

struct Process {
  const Job* job;
  Table table;
  Board* board;
  size_t rank;
  Tally* tally;
};

void RunRank(void* argument) {
  const Process& process = *static_cast<Process*>(argument);
  const Net net(process.table);
  Rank rank(net, *process.job, *process.board, process.rank);
  while (!rank.Serve()) ASSERT_EQ(mprud_sim_sleep_ns(100'000), MPRUD_OK);
  ASSERT_LT(mprud_sim_now_ns(), kStartNs);
  ASSERT_EQ(mprud_sim_sleep_ns(kStartNs - mprud_sim_now_ns()), MPRUD_OK);
  for (bool has_computed = false; !rank.Progress() || !has_computed;) {
    has_computed = rank.Compute();
    ASSERT_EQ(mprud_sim_sleep_ns(4000), MPRUD_OK);
  }
  Tally& tally = *process.tally;
  const std::shared_ptr<Hub> hub = PluginOfProcess().HubOf(0, {});
  ++tally.finished;
  tally.wrong_sums += rank.CountWrongSums();
  tally.retransmissions += hub->endpoint.Counter("retransmissions");
  tally.duplicates += hub->endpoint.Counter("duplicates");
  tally.end_ns = mprud_sim_now_ns();
}

// The ranks take turns among `tables`. Neighbours in the ring are on different leaves.
Tally Simulate(const std::string& scenario, size_t ranks, const Job& job,
               std::span<const Table> tables = kTables) {
  // Only one thread runs at a time, and they take turns much faster on one core.
  cpu_set_t one_core{};
  CPU_SET(sched_getcpu(), &one_core);
  sched_setaffinity(0, sizeof one_core, &one_core);

  Board board(ranks, job.channels);
  Tally tally;
  std::vector<std::string> hosts(ranks);
  std::vector<Process> arguments(ranks);
  std::vector<mprud_sim_process> processes(ranks);
  for (size_t rank = 0; rank < ranks; ++rank) {
    hosts[rank] = "h" + std::to_string(rank % 2 * ranks / 2 + rank / 2);
    arguments[rank] = {&job, tables[rank % tables.size()], &board, rank, &tally};
    processes[rank] = {hosts[rank].c_str(), RunRank, &arguments[rank]};
  }
  EXPECT_EQ(mprud_sim_run(scenario.c_str(), nullptr, processes.data(), ranks), MPRUD_OK)
      << mprud_last_error();
  EXPECT_EQ(tally.finished, ranks);
  return tally;
}

// As with NCCL_BUFFSIZE=262144.
const Job kTwoMebibytes{.protocol = {"Simple", 32 << 10, 8}, .counts = {1 << 19}, .channels = 1};

TEST(SixteenRanks, SumRightBesideAFlappingLink) {
  const Tally tally = Simulate(
      "fabric: {hosts_per_leaf: 8, spines: 4, link_rate: 100Gbps}\n"
      "faults: [{kind: flap, link: leaf0-spine1, at: 10.1ms, period: 200us, duty: 50%}]",
      16, kTwoMebibytes);
  EXPECT_EQ(tally.wrong_sums, 0);
  EXPECT_GT(tally.retransmissions, 0);
}

TEST(SixteenRanks, SumRightWhenANicDies) {
  const Tally tally = Simulate(
      "fabric: {planes: 2, hosts_per_leaf: 8, spines: 2, link_rate: 200Gbps}\n"
      "faults: [{kind: down, link: h3-leaf0, at: 10.3ms}]",
      16, kTwoMebibytes);
  EXPECT_EQ(tally.wrong_sums, 0);
  EXPECT_GT(tally.end_ns, 10'300'000);
}

constexpr const char* kTwoNics = "fabric: {planes: 2, spines: 4, link_rate: 100Gbps}\n";

// Messages of one size between the plugin's endpoints, one at a time. For each millisecond, it
// notes how many bytes the partner NIC has sent.
struct Stream {
  static constexpr size_t kPhases = 5;
  static constexpr uint64_t kPhaseNs = 1'000'000;

  static void Send(void* argument) {
    Stream& stream = *static_cast<Stream*>(argument);
    const Net net(&ncclNetPlugin_v12);
    const std::shared_ptr<Hub> hub = PluginOfProcess().HubOf(0, {});
    mprud_sim_sleep_ns(1000);
    std::vector<std::byte> message(stream.bytes);
    const v1::Queue queue(hub->endpoint);
    const v1::Region region(hub->endpoint, message);
    const v1::Connection connection = queue.Connect(stream.address);
    mprud_sim_sleep_ns(kStartNs - mprud_sim_now_ns());
    uint64_t last = kStartNs;
    for (size_t phase = 0; phase < kPhases; ++phase) {
      while (mprud_sim_now_ns() < kStartNs + (phase + 1) * kPhaseNs) {
        queue.Post(v1::Send(connection, message).In(region));
        mprud_event event{};
        while (event.kind != MPRUD_SEND) mprud_poll(queue.get(), &event, 1, -1);
        ASSERT_EQ(event.status, MPRUD_OK);
        stream.longest_ns = std::max(stream.longest_ns, mprud_sim_now_ns() - last);
        last = mprud_sim_now_ns();
      }
      const std::vector<mprud_path> paths = hub->endpoint.Paths(connection);
      for (size_t path = 1; path < paths.size(); path += 2) {
        stream.by_partner[phase] += paths[path].bytes_sent;
      }
    }
    std::adjacent_difference(stream.by_partner.begin(), stream.by_partner.end(),
                             stream.by_partner.begin());
  }

  static void Receive(void* argument) {
    Stream& stream = *static_cast<Stream*>(argument);
    const Net net(&ncclNetPlugin_v12);
    const std::shared_ptr<Hub> hub = PluginOfProcess().HubOf(0, {});
    stream.address = hub->endpoint.address();
    std::vector<std::byte> buffer(stream.bytes);
    const v1::Queue queue(hub->endpoint);
    const v1::Region region(hub->endpoint, buffer);
    queue.Listen();
    for (mprud_event event{}; mprud_poll(queue.get(), &event, 1, -1) == 1 && event.status == 0;) {
      if (event.kind == MPRUD_CONNECT_REQUEST) {
        queue.Accept(event.connection, {.flags = MPRUD_WHOLE_BUFFERS});
      }
      queue.Post(v1::Receive(event.connection, buffer).In(region));
    }
  }

  Stream(size_t size, const std::string& faults) : bytes(size) {
    const mprud_sim_process processes[] = {{"h1", Receive, this}, {"h0", Send, this}};
    EXPECT_EQ(mprud_sim_run((kTwoNics + faults).c_str(), nullptr, processes, 2), MPRUD_OK)
        << mprud_last_error();
    std::cout << size << " bytes, " << faults << ": the longest took " << longest_ns / 1000
              << " us; by the partner " << testing::PrintToString(by_partner) << "\n";
  }

  size_t bytes;
  std::string address;
  std::array<uint64_t, kPhases> by_partner{};
  uint64_t longest_ns = 0;
};

TEST(ThePartnerNic, CarriesDataOnlyWhileANicAtEitherEndIsDead) {
  for (const size_t bytes : {1000, 256 << 10}) {
    for (const std::string link : {"h0-leaf0", "h1-leaf1"}) {
      const Stream stream(bytes,
                          "faults: [{kind: down, link: " + link + ", at: 11.1ms, until: 13ms}]");
      EXPECT_EQ(stream.by_partner.front(), 0);
      EXPECT_GT(stream.by_partner[2], bytes);
      EXPECT_EQ(stream.by_partner.back(), 0);
      EXPECT_LT(stream.longest_ns, Stream::kPhaseNs);
    }
  }
}

TEST(ThePartnerNic, IsNotCalledOnForAFaultInTheFabric) {
  const Stream stream(256 << 10, "faults: [{kind: down, link: leaf0-spine1, at: 11.1ms}]");
  EXPECT_EQ(std::ranges::max(stream.by_partner), 0);
}

constexpr const char* kBadLinks =
    "fabric: {spines: 2, routing: pinned}\n"
    "faults: [{kind: loss, node: 'spine*', probability: 2%},\n"
    "         {kind: duplicate, node: 'spine*', probability: 2%},\n"
    "         {kind: reorder, node: 'spine*', probability: 2%, delay: 10us}]";

TEST(PolledProtocols, SeeNoWrongValueOnBadLinks) {
  for (const Protocol& protocol : {kLl, kLl128}) {
    for (const Table& table : kTables) {
      SCOPED_TRACE(protocol.name + std::string(" ") + std::to_string(8 + table.index()));
      const Tally tally = Simulate(kBadLinks, 2, {protocol, {300'000}, 1}, {&table, 1});
      EXPECT_EQ(tally.wrong_sums, 0);
      EXPECT_GT(tally.retransmissions, 0);
      EXPECT_GT(tally.duplicates, 0);
    }
  }
}

TEST(GpuMemory, SumsRightWithEachProtocolOnBadLinks) {
  for (const std::string memory : {"gpu", "staged"}) {
    for (const Protocol& protocol : {kSimple, kLl, kLl128}) {
      const Job job{
          .protocol = protocol, .counts = {5, 300'000}, .channels = 1, .memory_kind = kGpuMemory};
      const Tally tally = Simulate("hosts: {memory: " + memory + "}\n" + kBadLinks, 2, job,
                                   std::span(kTables).last(2));
      EXPECT_EQ(tally.wrong_sums, 0) << memory << " " << protocol.name;
      EXPECT_GT(tally.retransmissions, 0);
    }
  }
}

TEST(PolledProtocols, SeeWrongValuesWithoutTheRemedy) {
  for (const Protocol& protocol : {kLl, kLl128}) {
    const Job job{protocol, {300'000}, 1, false};
    EXPECT_GT(Simulate(kBadLinks, 2, job, std::span(kTables).last(1)).wrong_sums, 0)
        << protocol.name;
  }
}

}  // namespace
}  // namespace driver
}  // namespace mprud::nccl
