// The plugin's own code on the simulated fabric.

#include <gtest/gtest.h>
#include <mprud/sim.h>
#include <sched.h>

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
