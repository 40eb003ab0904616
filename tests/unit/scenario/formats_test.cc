// Fat-trees, patterns, arrivals, and the files of other simulators with the quirks of real ones.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "sim/scenario/reader.h"
#include "sim/scenario/topology.h"
#include "sim/scenario/writer.h"

namespace mprud::sim {
namespace {

using std::chrono::microseconds;
using std::chrono::seconds;
using Strings = std::vector<std::string>;

constexpr const char* kFabricFile = "fabric: {kind: file, file: data}\nworkload: [{}]\n";
constexpr const char* kFlowFile = "fabric: {k: 4}\nworkload: [{file: data}]\n";
constexpr const char* kArrivals =
    "fabric: {k: 4, host_rate: 8Gbps}\nworkload: [{sizes_from: data, load: 50%, duration: 2ms}]\n";

constexpr const char* kTwoTiers =
    "# Four to one.\nNodes 16\nTiers 2\nPodsize 16\n\n"
    "Tier 0\nDownlink_speed_Gbps 100\nRadix_Down 8\nRadix_Up 2\nDownlink_Latency_ns 1000\n"
    "Oversubscribed 4\n\n"
    "Tier 1\nDownlink_speed_Gbps 100\nRadix_Down 2\nDownlink_Latency_ns 1000";

constexpr const char* kThreeTiers =
    "Nodes 8\nTiers 3\nPodsize 4\n"
    "Tier 0\nDownlink_speed_Gbps 25\nRadix_Down 2\nRadix_Up 2\nDownlink_Latency_ns 100\n"
    "Switch_Latency_ns 1\nQueue_Up 50000\n"
    "Tier 1\ndownlink_speed_gbps 50\nRadix_Down 2\nRadix_Up 4\nDownlink_Latency_ns 200\n"
    "Switch_Latency_ns 2\nQueue_Down 60000\n"
    "Tier 2\nDownlink_speed_Gbps 12.5\nRadix_Down 4\nBundle 2\nDownlink_Latency_ns 300\n";

// The switches come first and last, and a row and prose follow the declared links.
constexpr const char* kGraph =
    "5 2 4\r\n0 4\r\n0 1 100Gbps 0.001ms 0\r\n2 0 25Gbps 1000ns 0.000000\r\n"
    "3 4 100Gbps 1us 0\r\n0 4 400Gbps 500ns 0.01\r\n0 9 1Gbps 1us 0\r\n\r\nFirst line: "
    "counts\r\n...";

std::string Folder() { return ::testing::TempDir(); }

Result<Scenario> TryRead(const std::string& text, const std::string& data, const Strings& set) {
  std::ofstream(Folder() + "data", std::ios::binary) << data;
  return ReadScenarioText(text, Folder() + "s.yaml", set);
}

// Also holds the writer to it.
Scenario Read(const std::string& text, const std::string& data = "", const Strings& set = {}) {
  const Result<Scenario> read = TryRead(text, data, set);
  if (!read.ok()) ADD_FAILURE() << read.error().message;
  if (!read.ok()) return {.workload = {{}}};
  const std::string written = WriteScenario(*read);
  Result<Scenario> again = ReadScenarioText(written, "elsewhere/s.yaml");
  if (again.ok()) again->warnings = read->warnings;
  EXPECT_TRUE(again.ok() && *again == *read) << written;
  return *read;
}

void ExpectSays(const std::string& message, const std::string& place, std::string_view phrase) {
  EXPECT_TRUE(message.starts_with(Folder() + place + ": ") &&
              message.find(phrase) != std::string::npos)
      << message << "\nis not " << place << ": " << phrase;
}

void Refused(const std::string& text, const std::string& data, const std::string& place,
             std::string_view phrase) {
  const Result<Scenario> read = TryRead(text, data, {});
  ExpectSays(read.ok() ? "accepted" : read.error().message, place, phrase);
}

void ExpectWarning(const Scenario& scenario, const std::string& place, std::string_view phrase) {
  ASSERT_EQ(scenario.warnings.size(), 1U) << phrase;
  ExpectSays(scenario.warnings[0], place, phrase);
}

std::string With(std::string text, std::string_view old_part, std::string_view new_part) {
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

std::string Neighbours(const FabricSpec& fabric, const std::string& node) {
  const Topology topology = BuildTopology(fabric);
  std::string names;
  for (const Link& link : topology.links) {
    if (topology.nodes[link.from] == node) names += " " + topology.nodes[link.to];
  }
  return names.erase(0, 1);
}

Link LinkOf(const FabricSpec& fabric, const std::string& name) {
  const Topology topology = BuildTopology(fabric);
  return topology.links.at(LinksHit(topology, {.link = name, .one_way = true}).at(0));
}

// Such as "0>1 1>2@0:3", where the second waits for trigger 0 to reach 3.
std::string Pairs(const Scenario& scenario) {
  std::string pairs;
  for (const FlowSpec& flow : scenario.workload) {
    pairs += " " + std::to_string(flow.from) + ">" + std::to_string(flow.to);
    if (!flow.after) continue;
    pairs += "@" + std::to_string(flow.after->trigger) + ":" + std::to_string(flow.after->count);
  }
  return pairs.erase(0, 1);
}

TEST(FatTree, IsWiredAndNumberedAsHtsimDoesIt) {
  const Scenario scenario = Read("fabric: {kind: fat-tree, k: 8}\nworkload: [{}]");
  const Topology topology = BuildTopology(scenario.fabric);
  EXPECT_EQ(topology.hosts, 128U);
  EXPECT_EQ(topology.nodes.size(), 128U + 80);
  EXPECT_EQ(topology.links.size(), 2U * 384);
  EXPECT_EQ(Neighbours(scenario.fabric, "leaf5"), "h20 h21 h22 h23 agg4 agg5 agg6 agg7");
  EXPECT_EQ(Neighbours(scenario.fabric, "agg5"),
            "leaf4 leaf5 leaf6 leaf7 spine1 spine5 spine9 spine13");
  EXPECT_EQ(scenario.transport.paths, 64U);
  EXPECT_EQ(Read("fabric: {k: 8, routing: pinned}\nworkload: [{}]").transport.paths, 16U);
}

TEST(FatTree, TakesTheOtherKeysAndFaultsOnItsOwnLinks) {
  const std::string text =
      "fabric: {kind: fat-tree, k: 4, pfc: true, queue_pair_cache: {entries: 9},\n  leaves: 2}\n"
      "transport: {kind: rc-multi}\nworkload: [{}]\nfaults: [{kind: down, link: agg1-spine3}]";
  const Scenario scenario = Read(text);
  EXPECT_TRUE(scenario.fabric.pfc);
  EXPECT_TRUE(scenario.fabric.queue_pair_cache == (QueuePairCache{9, microseconds(1)}));
  EXPECT_EQ(scenario.transport.kind, TransportKind::kRcMulti);
  ExpectWarning(scenario, "s.yaml:2", "leaves: is not used");
  Refused(With(text, "spine3", "spine2"), "", "s.yaml:5",
          "agg1 leads to leaf0 to leaf1, spine1 or spine3");
}

TEST(Tiers, TwoMakeLeavesAndSpines) {
  const Scenario scenario = Read(kFabricFile, kTwoTiers);
  EXPECT_TRUE(BuildTopology(scenario.fabric) == BuildTopology({.spines = 2,
                                                               .hosts_per_leaf = 8,
                                                               .host_rate = Rate::Gbps(100),
                                                               .link_rate = Rate::Gbps(100)}));
  EXPECT_EQ(scenario.warnings, Strings());
  ExpectWarning(Read(kFabricFile, With(kTwoTiers, "bed 4", "bed 2")), "data:11", "make it 4");
}

TEST(Tiers, EachHasItsBundlesSpeedLatenciesAndQueues) {
  const FabricSpec fabric = Read(kFabricFile, kThreeTiers).fabric;
  EXPECT_EQ(Neighbours(fabric, "agg3"), "leaf2 leaf3 spine1 spine1 spine3 spine3");
  EXPECT_TRUE(LinkOf(fabric, "h0-leaf0") == (Link{0, 8, Rate::Gbps(25), Duration(101)}));
  EXPECT_TRUE(LinkOf(fabric, "leaf0-h0") == (Link{8, 0, Rate::Gbps(25), Duration(100)}));
  EXPECT_TRUE(LinkOf(fabric, "leaf0-agg0") ==
              (Link{8, 12, Rate::Gbps(50), Duration(202), 0, 50000}));
  EXPECT_TRUE(LinkOf(fabric, "agg0-leaf0") ==
              (Link{12, 8, Rate::Gbps(50), Duration(201), 0, 60000}));
  EXPECT_EQ(LinkOf(fabric, "spine0-agg0").rate.bits_per_second, 12'500'000'000U);
}

TEST(Tiers, TheScenariosKeysHoldOverTheFile) {
  const FabricSpec fabric =
      Read(kFabricFile, kThreeTiers, {"fabric.link_rate=1Gbps", "fabric.buffer=1MB"}).fabric;
  EXPECT_TRUE(LinkOf(fabric, "leaf0-agg0") == (Link{8, 12, Rate::Gbps(1), Duration(202)}));
  EXPECT_TRUE(LinkOf(fabric, "h0-leaf0").rate == Rate::Gbps(25));
}

TEST(Tiers, ThatDoNotFitTogetherAreRefused) {
  const auto refused = [](auto old_part, auto new_part, auto place, auto phrase) {
    Refused(kFabricFile, With(kTwoTiers, old_part, new_part), place, phrase);
  };
  refused("Nodes 16", "Nodes 4000000000", "data:2", "'4000000000' is out of range");
  refused("Tiers 2", "Tiers 3", "data:13", "Tier 1 lacks the line 'Radix_Up");
  refused("Podsize 16", "Podsize 8", "data:4", "2 pods");
  refused("Radix_Down 8", "Radix_Down 5", "data:4", "16 is not a multiple");
  refused("Radix_Down 2", "Radix_Down 3", "data:15", "Radix_Down 3");
  refused("Radix_Up 2", "Radix_Up 60000", "data:2", "60002 switches");
  refused("Radix_Up 2", "Radix_Up 0", "data:9", "at least 1");
  refused("Radix_Up 2", "Radix_Upp 2", "data:9", "did you mean 'radix_up'");
  refused("Radix_Up 2", "Radix_Down 8", "data:9", "twice");
  refused("Oversubscribed 4", "Queue_Up 30", "s.yaml:1", "a queue of 30 bytes");
}

TEST(Graph, NamesItsNodesByTheirIdsAndStopsAtTheDeclaredRows) {
  const Scenario scenario = Read(kFabricFile, kGraph, {"workload.0={from: h3, to: h1}"});
  EXPECT_EQ(BuildTopology(scenario.fabric).nodes, (Strings{"h1", "h2", "h3", "s0", "s4"}));
  EXPECT_EQ(Pairs(scenario), "2>0");
  EXPECT_EQ(HostName(scenario.fabric, 2), "h3");
  EXPECT_TRUE(LinkOf(scenario.fabric, "h1-s0") == (Link{0, 3, Rate::Gbps(100), microseconds(1)}));
  EXPECT_TRUE(LinkOf(scenario.fabric, "s4-s0") ==
              (Link{4, 3, Rate::Gbps(400), Duration(500), 0.01}));
  ExpectWarning(scenario, "data:1", "declares 4 links, but the file holds 5");
}

TEST(Graph, ThatCannotCarryTrafficIsRefused) {
  const auto refused = [](auto old_part, auto new_part, auto place, auto phrase) {
    Refused(kFabricFile, With(kGraph, old_part, new_part), place, phrase);
  };
  refused("5 2 4", "5 2 5", "data:7", "'9' is out of range");
  refused("5 2 4", "5 2 3", "data:5", "no route leads from h1 to h3");
  refused("5 2 4", "5 3 4", "data:1", "declares 3 switches, but the next line lists 2");
  refused("5 2 4", "5 2 999999999999", "data:1", "out of range");
  refused("3 4 100", "3 3 100", "data:5", "joins node 3 to itself");
  refused("25Gbps", "25", "data:4", "'25' has no unit");
  Refused(kFabricFile, "3 1 3\n2\n0 2 1Gbps 1us 0\n1 2 1Gbps 1us 0\n", "data:1", "file holds 2");
}

TEST(Matrix, HasOptionalIdsAndStartsInMicroseconds) {
  const Scenario scenario = Read(kFlowFile,
                                 "Nodes 16\nConnections 2\n0->13 start 0 size 2000000\n\n"
                                 "5->1 id 7 size 9 start 2.5\n6->1 start 0 size 1");
  EXPECT_TRUE(scenario.workload ==
              (std::vector<FlowSpec>{{.from = 0, .to = 13, .sizes = {2'000'000}},
                                     {.from = 5, .to = 1, .sizes = {9}, .start = Duration(2500)}}));
  ExpectWarning(scenario, "data:2", "only the first 2 are used");
}

constexpr const char* kTriggered = R"(Nodes 16
Connections 6
Triggers 3
0->1 id 1 start 0 size 1 send_done_trigger 70
1->2 id 2 trigger 70 size 1 recv_done_trigger 8
2->3 id 3 trigger 70 size 1 send_done_trigger 8 recv_done_trigger 9
3->4 id 4 trigger 8 size 1 send_done_trigger 9
4->5 id 5 trigger 9 size 1
5->6 id 6 trigger 9 size 1
trigger id 70 oneshot
trigger id 8 barrier count 2
trigger id 9 multishot
)";

TEST(Matrix, TriggersBecomeCountsToWaitForAndBelongToTheirFile) {
  const Scenario scenario =
      Read(kFlowFile, kTriggered, {"workload.1={}", "workload.2={file: data}"});
  EXPECT_EQ(Pairs(scenario),
            "0>1 1>2@0:1 2>3@0:1 3>4@1:2 4>5@2:1 5>6@2:2 0>1 "
            "0>1 1>2@3:1 2>3@3:1 3>4@4:2 4>5@5:1 5>6@5:2");
  EXPECT_EQ(scenario.workload.at(9).send_done_trigger, 4U);
  EXPECT_EQ(scenario.workload.at(9).recv_done_trigger, 5U);
}

TEST(Matrix, ThatCannotRunIsRefused) {
  const auto refused = [](auto old_part, auto new_part, auto place, auto phrase) {
    Refused(kFlowFile, With(kTriggered, old_part, new_part), place, phrase);
  };
  refused("Connections 6", "Connections 90", "data:2", "90 connections, but the file holds 6");
  refused("Connections 6", "Connections 1e15", "data:2", "out of range");
  refused("Triggers 3", "Triggers 4", "data:3", "4 triggers, but the file holds 3");
  refused("Triggers 3", "failure switch_type AGG switch_id 0 link_id 2", "data:3", "has 2 there");
  refused("5->6", "5->16", "data:9", "node 16 is not in the topology; the hosts are h0 to h15");
  refused("5->6", "5->5", "data:9", "to itself");
  refused("id 70", "id 71", "data:4", "trigger 70 is not defined");
  refused("count 2", "count 3", "data:7", "can never start");
  refused("start 0", "trigger 9", "data:4", "can never start");
  refused("start 0", "start -1", "data:4", "'-1' is out of range");
  refused("start 0", "", "data:4", "'start MICROSECONDS'");
}

TEST(FlowRows, ComeWithAPortOrWithout) {
  const Scenario hpcc =
      Read(kFlowFile,
           "2\n2 1 3 100 7000 2\n3 1 3 100 50 2.000000125\n99 1 3 100 5 2\n\nsrc0 dst0 3 ...");
  EXPECT_TRUE(hpcc.workload ==
              (std::vector<FlowSpec>{
                  {.from = 2, .to = 1, .sizes = {7000}, .start = seconds(2)},
                  {.from = 3, .to = 1, .sizes = {50}, .start = seconds(2) + Duration(125)}}));
  ExpectWarning(hpcc, "data:1", "declares 2 flows, but the file holds 3");
  EXPECT_TRUE(Read(kFlowFile, "2 \n2 1 3 7000 2\n3 1 3 50 2.000000125\n").workload ==
              hpcc.workload);
  Refused(kFlowFile, "2\n2 1 3 100 7000 2\n3 1 3 100 50\n", "data:3", "PORT BYTES SECONDS");
  Refused(kFlowFile, "3\n2 1 3 100 7000 2\n", "data:1", "declares 3 flows, but the file holds 1");
}

TEST(FlowRows, OfNs3RdmaAreNotTakenForFlowsOfAFewBytes) {
  const auto expect = [](const std::string& row, uint64_t bytes, Duration start) {
    const Scenario scenario = Read(kFlowFile, "1\n" + row + "\n\nFirst line: flow #\n");
    EXPECT_TRUE(scenario.workload ==
                (std::vector<FlowSpec>{{.from = 2, .to = 1, .sizes = {bytes}, .start = start}}))
        << row;
    ExpectWarning(scenario, "data:2", "a packet has 1000 bytes");
  };
  expect("2 1 3 10000000 2.0 9.5", 10'000'000'000, seconds(2));
  expect("2 1 3 900 0.001 1", 900'000, microseconds(1000));
  expect("2 1 3 70000 2 9", 70'000'000, seconds(2));
  expect("2;1;3;900;2,5;9", 900'000, microseconds(2'500'000));
  Refused(kFlowFile, "3\n2 1 3 9 2.0 8\n2 1 3 9 2.0 8\n2 1 3 100 7000 2", "data:4", "stops before");
  // This one is a sound row of both.
  const Scenario doubtful = Read(kFlowFile, "1\n2 1 3 900 2 9");
  ExpectWarning(doubtful, "data:2", "a flow of 2 bytes");
  ExpectWarning(Read(kFlowFile, "2\n1 0 3 10000 2 2.5\n2 0 3 10000 3 3"), "data:2", "of 2 bytes");
  EXPECT_EQ(Read(kFlowFile, "2\n2 1 3 100 1.0 2\n2 1 3 100 500.0 2").warnings, Strings());
}

TEST(Columns, EachHasItsRange) {
  const std::string flows = "2\n2 1 3 100 7000 2\n";
  Refused(kFlowFile, flows + "2 1 8 100 50 2", "data:3", "priority: '8' is out of range");
  Refused(kFlowFile, flows + "2 1 3 65536 50 2", "data:3", "port: '65536' is out of range");
  Refused(kFlowFile, flows + "2 1 3 100 2e12 2", "data:3", "size: '2e12' is out of range");
  Refused(kFlowFile, flows + "2 1 3 100 50 2e9", "data:3", "start: '2e9' is out of range");
  Refused(kFlowFile, "1\n2 1 100 7000 2", "data:2", "priority: '100' is out of range");
  Refused(kFlowFile, With(kTriggered, "id 2", "id 5e9"), "data:5", "id: '5e9' is out of range");
  Refused(kFlowFile, With(kTriggered, "id 2", "prio x"), "data:5", "prio: 'x' is not a whole");
  Refused(kFabricFile, With(kTwoTiers, "bed 4", "bed -4"), "data:11", "'-4' is out of range");
  Refused(kFabricFile, With(kGraph, "0.01", "1.5"), "data:6", "'1.5' is out of range");
  Refused(kArrivals, "-1 0\n9 100", "data:1", "size: '-1' is out of range");
  Refused(kArrivals, "0 0\n2e12 100", "data:2", "size: '2e12' is out of range");
  Refused(kArrivals, "0 0\n15 1000\n100 3000", "data:2", "percent: '1000' is out of range");
}

struct Table {
  const char* scenario;
  std::string text;
};

std::vector<Table> OneOfEachFormat() {
  return {{kFlowFile, "3\n2 1 3 100 7000 2.125\n3 1 3 100 50 0.000000125\n4 1 3 100 1200 2"},
          {kFlowFile, "3\n2 1 3 7000 2.125\n3 1 3 50 2.5\n4 1 3 1200 2"},
          {kFlowFile, With(kTriggered, "start 0", "start 1.5")},
          {kFabricFile, "4 2 3\n0 3\n0 1 2.5Gbps 0.001ms 0\n2 3 25Gbps 1us 0.5\n0 3 1Gbps 1us 0"},
          {kFabricFile, kThreeTiers},
          {kArrivals, "0 0\n1000 6.125\n2500.5 50.5\n30000 100"}};
}

using Rows = std::vector<Strings>;

Rows CellsOf(const std::string& text) {
  Rows rows;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    rows.emplace_back(std::istream_iterator<std::string>(words),
                      std::istream_iterator<std::string>());
  }
  return rows;
}

struct Spreadsheet {
  std::string Save(const Rows& rows) const {
    std::string text = "\xef\xbb\xbf";
    for (Strings row : rows) {
      row.resize(std::max(row.size(), width));
      for (std::string& cell : row) {
        std::ranges::replace(cell, '.', decimal_mark);
        text.append(&cell == row.data() ? "" : separator).append(quote + cell + quote);
      }
      text += "\r\n";
    }
    return text;
  }

  std::string separator;
  std::string quote;
  char decimal_mark = '.';
  size_t width = 0;
};

std::vector<Spreadsheet> Spreadsheets() {
  return {{","},
          {", "},
          {",", "", '.', 12},
          {",", "\"", '.', 12},
          {";"},
          {";", "", ','},
          {";", "", ',', 12},
          {",", "\"", ','},
          {"\t", "", ',', 12}};
}

TEST(Tables, AsSpreadsheetsSaveThemGiveTheSameScenario) {
  for (const Table& table : OneOfEachFormat()) {
    const Scenario plain = Read(table.scenario, table.text);
    Rows rows = CellsOf(table.text);
    rows.emplace_back();
    for (const Spreadsheet& sheet : Spreadsheets()) {
      Scenario saved = Read(table.scenario, sheet.Save(rows));
      if (sheet.width > 0) {
        std::erase_if(saved.warnings, [](const std::string& warning) {
          return warning.find("is read as ConWeave's") != std::string::npos;
        });
      }
      EXPECT_TRUE(saved == plain) << sheet.Save(rows);
    }
  }
}

TEST(Tables, AnEmptyCellIsNamedByItsOwnLine) {
  for (const Table& table : OneOfEachFormat()) {
    const Rows whole = CellsOf(table.text);
    for (size_t line = 0; line < whole.size(); ++line) {
      for (size_t column = 0; column < whole[line].size() && whole[line].size() > 1; ++column) {
        Rows rows = whole;
        rows[line][column].clear();
        // A trigger's row has no fixed length, so its last cell is only missing.
        const bool is_missing = rows[line][0] == "trigger" && rows[line].back().empty();
        for (const Spreadsheet& sheet : {Spreadsheet{","}, Spreadsheet{";", "\"", ',', 12}}) {
          SCOPED_TRACE(sheet.Save(rows));
          Refused(table.scenario, sheet.Save(rows), "data:" + std::to_string(line + 1),
                  is_missing ? "" : "is empty");
        }
      }
    }
  }
}

TEST(Tables, AnEmptyLastColumnDoesNotMakeThePortsSizes) {
  Refused(kFlowFile, "1\n2,1,3,100,7000,", "data:2", "column 6");
}

TEST(Tables, AnEmptyLastColumnMayBeTheStopOfNs3Rdma) {
  for (const char* text : {"2\n0,1,3,12,2.001,\n2,1,3,9,2,", "1;;;\n0;1;3;12;2,001;;",
                           "1\n0\t1\t3\t12\t2.001\t\r\n"}) {
    const Scenario scenario = Read(kFlowFile, text);
    ExpectWarning(scenario, "data:2", "STOP is empty, but is read as ConWeave's, a flow of 12");
    EXPECT_EQ(scenario.workload[0].sizes, std::vector<uint64_t>{12});
  }
}

TEST(Tables, TabsPartEmptyCellsOrLineValuesUp) {
  Refused(kFlowFile, "2\n2\t1\t3\t100\t\t2\n3\t1\t3\t100\t50\t2", "data:2", "column 5");
  Refused(kFlowFile, "1\n2\t1\t3\t100\t\t2", "data:2", "column 5");
  Refused(kFlowFile, "2\n2 1 3 100 2\n3 1 3 100 50 2", "data:2", "PORT BYTES SECONDS");
  EXPECT_TRUE(Read(kFlowFile, "2\n2\t1\t3\t100\t\t2\n3\t1\t3\t10000000\t2") ==
              Read(kFlowFile, "2\n2 1 3 100 2\n3 1 3 10000000 2"));
}

TEST(Tables, MarksOfThousandsAreReadOnlyWhereTheFileShowsWhatTheyAre) {
  const Scenario plain = Read(kArrivals, "0 0\n1500 50.5\n30000 100");
  for (const char* text : {"0;0\n1.500;50,5\n30.000;100", "0;0\n1 500;50,5%\n30 000;100%",
                           "sep=,\nbytes,share\n0,0\n\"1,500\",50.5\n\"30,000\",100"}) {
    EXPECT_TRUE(Read(kArrivals, text) == plain) << text;
  }
  Refused(kArrivals, "0;0\n1.500;50\n30.000;100", "data:2", "decimals or thousands");
  Refused(kFabricFile, Spreadsheet{";"}.Save(CellsOf(With(kTwoTiers, "ns 1000", "ns 1.000"))),
          "data:10", "decimals or thousands");
  Refused(kFlowFile, "1\n2,1,3,100,5,\"2,125\"", "data:2", "has a comma");
  EXPECT_EQ(Read(kFlowFile, "1\n2;1;3;100;5000;2,125").workload[0].start, microseconds(2'125'000));
}

TEST(Tables, ASpaceBetweenThousandsMakesNoColumnWhereTabsPartThem) {
  const Scenario plain = Read(kFlowFile, "2\n2 1 3 4096 0.5\n3 1 3 1020000 2");
  for (const char* text : {"2\n2\t1\t3\t4\u00a0096\t0,5\n3\t1\t3\t1\u202f020\u202f000\t2",
                           "2\n2\t1\t3\t100\t\"4 096\"\t0.5\n3\t1\t3\t100\t1 020 000\t2",
                           "2\n2\t1 3 100 4096\t0.5\n3 1 3 100 1020000 2"}) {
    EXPECT_TRUE(Read(kFlowFile, text) == plain) << text;
  }
  EXPECT_TRUE(Read(kArrivals, "0\t0\n1 500,5\t50,5\n30 000\t100") ==
              Read(kArrivals, "0 0\n1500.5 50.5\n30000 100"));
}

TEST(Tables, HeadingsArePassedOverAndFailedFormulasAreNot) {
  EXPECT_TRUE(Read(kFlowFile, "My flows,,\n\"# a, b\",,\n1,,\nfrom,to\n2,1,3,7000,2") ==
              Read(kFlowFile, "1\n2 1 3 7000 2\nOne flow, from 2; to 1"));
  Refused(kArrivals, "0,0\n#N/A,50\n9,100", "data:2", "'#N/A' is not a number");
}

TEST(FlowRows, NameHostsByTheIdsOfTheGraph) {
  std::ofstream(Folder() + "graph") << kGraph;
  const std::string text = "fabric: {file: graph}\nworkload: [{file: data}]";
  EXPECT_EQ(Pairs(Read(text, "1\n3 1 3 100 7 2")), "2>0");
  Refused(text, "1\n4 1 3 100 7 2", "data:2", "node 4 is a switch");
  Refused(text, "1\n3 66 3 100 7 2", "data:2", "node 66 is not in the topology");
}

TEST(FlowRows, TheirLateStartIsHeldAgainstLimitAndFaults) {
  const std::string text = kFlowFile;
  const std::string flows = "1\n2 1 3 100 7 2";
  ExpectWarning(Read(text + "limit: 1s", flows), "s.yaml:3",
                "starts at 2s, but the run ends at 1s");
  ExpectWarning(Read(text + "faults: [{kind: down, node: h1, until: 5ms}]", flows), "s.yaml:3",
                "before the first flow starts at 2s");
}

TEST(Terms, GoWithEveryEntryAndDefaultToAPromiseAndNoRefusal) {
  const std::string text =
      "fabric: {}\nworkload:\n- {}\n- {pattern: ring, count: 9, zero_copy_writes: no, "
      "stop_at_failure: yes, deny: read, invalid: [8, 2, 8]}";
  const std::vector<FlowSpec> flows = Read(text).workload;
  EXPECT_TRUE(flows.at(0).terms == (Terms{true, false, false, false, {}}));
  EXPECT_TRUE(flows.at(2).terms == (Terms{false, true, false, true, {2, 8}}));
  Refused(With(text, "2, 8", "9"), "", "s.yaml:4", "'9' is out of range");
  Refused(With(text, "deny: read", "deny: send"), "", "s.yaml:4", "use write or read");
}

TEST(Pattern, CoversAllHosts) {
  const auto pairs = [](const std::string& keys) {
    return Pairs(Read("fabric: {leaves: 3}\nworkload: [{pattern: " + keys + "}]"));
  };
  EXPECT_EQ(pairs("ring"), "0>1 1>2 2>0");
  EXPECT_EQ(pairs("all-to-all"), "0>1 0>2 1>2 1>0 2>0 2>1");
  EXPECT_EQ(pairs("incast, to: h1"), "0>1 2>1");
}

TEST(Pattern, APermutationFollowsTheSeedAndLeavesNoHostAlone) {
  std::set<std::string> drawn;
  for (int seed = 0; seed < 100; ++seed) {
    const Scenario scenario =
        Read("fabric: {leaves: 4}\nworkload: [{pattern: permutation, count: 3}]", "",
             {"seed=" + std::to_string(seed)});
    drawn.insert(Pairs(scenario));
    std::set<uint32_t> receivers;
    for (const FlowSpec& flow : scenario.workload) {
      if (flow.from != flow.to && flow.count == 3) receivers.insert(flow.to);
    }
    EXPECT_EQ(receivers.size(), 4U);
  }
  EXPECT_EQ(drawn.size(), 9U) << "four hosts have nine such permutations";
}

// The mean is 0.5 * 500 + 0.5 * 15500 = 8000 bytes, so 16 hosts at 4 Gb/s begin 2000 flows in 2 ms.
TEST(Arrivals, OfferTheLoadWithTheSizesOfTheDistribution) {
  const std::string sizes = "0 0\n1000 50\n3e4 100\n";
  const std::vector<FlowSpec> flows = Read(kArrivals, sizes).workload;
  double bytes = 0;
  double small = 0;
  for (const FlowSpec& flow : flows) {
    bytes += static_cast<double>(flow.sizes.at(0));
    small += flow.sizes.at(0) <= 500 ? 1 : 0;
  }
  EXPECT_NEAR(static_cast<double>(flows.size()), 2000, 150);
  EXPECT_NEAR(bytes, 16e6, 1.7e6);
  EXPECT_NEAR(small, 500, 75);
  EXPECT_TRUE(std::ranges::is_sorted(flows, {}, &FlowSpec::start));
  EXPECT_LT(flows.back().start, microseconds(2000));
  EXPECT_TRUE(TryRead(kArrivals, "bytes share\n0 0\n1000 0.5\n30000 1", {})->workload == flows);
  EXPECT_TRUE(TryRead(kArrivals, "\"0\"\t\"0\"\n\"1000\"\t50\n3e4\t\"100\"", {})->workload ==
              flows);
  EXPECT_FALSE(TryRead(kArrivals, sizes, {"seed=2"})->workload == flows);
}

TEST(Arrivals, APointThatMayMarkThousandsGetsAWarning) {
  const std::string brief = With(kArrivals, "2ms", "1us");
  for (const char* text :
       {"0 0\n1.500 15\n10.000 60\n30.000 100", "0\t0\n1.500\t15\n10.000\t60\n30.000\t100"}) {
    const Scenario scenario = Read(brief, text);
    ExpectWarning(scenario, "data:2", "'1.500' is read as 1.5 bytes");
    EXPECT_TRUE(scenario.workload == Read(brief, "0 0\n1.5 15\n10 60\n30 100").workload);
  }
  EXPECT_EQ(Read(kArrivals, "0.000 0\n180.0 5\n180.000000 9\n1.5e3 50\n3000.000 100").warnings,
            Strings());
}

TEST(Arrivals, ABadDistributionOrTooManyAreRefused) {
  Refused(kArrivals, "0 0\n9 60\n10 50\n11 100", "data:3", "must rise");
  Refused(kArrivals, "0 0\n9 60\n", "data:2", "ends at 60 percent");
  Refused(kArrivals, "0 0\n9 60,5\n10 100", "data:2", "comma");
  Refused(With(kArrivals, "2ms", "100s"), "0 0\n16000 100", "s.yaml:2", "100000000 flows");
}

TEST(Graph, PathsSuitThePairOfHostsWithTheMostRoutes) {
  const std::string graph =
      "6 3 7\n3 4 5\n0 3 1Gbps 1us 0\n1 4 1Gbps 1us 0\n2 5 1Gbps 1us 0\n3 4 1Gbps 1us 0\n"
      "3 5 1Gbps 1us 0\n4 5 1Gbps 1us 0\n4 5 1Gbps 1us 0\n";
  EXPECT_EQ(Read(kFabricFile, graph, {"fabric.routing=pinned"}).transport.paths, 2U);
}

TEST(Paths, OneFromTheCommandLineMayAlsoCountFromTheCallersFolder) {
  const std::string flows = "1\n2 1 3 100 7 0";
  EXPECT_EQ(Pairs(Read(kFlowFile, flows, {"workload.0.file=./data"})), "2>1");
  const std::string path = std::filesystem::relative(Folder() + "data");
  const Strings set = {"workload.0.file=" + path};
  EXPECT_TRUE(ReadScenarioText(kFlowFile, "elsewhere/s.yaml", set).ok());
  EXPECT_FALSE(ReadScenarioText(With(kFlowFile, "data", path), "elsewhere/s.yaml").ok());
}

TEST(Paths, ContentInPlaceOfOneIsBlamedByTheScenariosLines) {
  Refused("fabric: {}\nworkload:\n  - file: |\n      1\n\n      0 7 3 100 5 0\n", "", "s.yaml:6",
          "node 7");
}

FabricSpec Shape(const std::string& keys) {
  return Read("fabric: {" + keys + "}\nworkload: [{}]").fabric;
}

TEST(Shapes, AreWiredAsTheirNamesSay) {
  const FabricSpec rails = Shape("kind: rails, servers: 2, rails: 3, spines: 2");
  EXPECT_EQ(Neighbours(rails, "h4"), "leaf1 server1");
  EXPECT_EQ(Neighbours(rails, "leaf1"), "h1 h4 spine0 spine1");
  EXPECT_EQ(Neighbours(Shape("kind: torus, dimensions: [4, 2]"), "leaf0"), "h0 leaf1 leaf3 leaf4");
  EXPECT_EQ(Neighbours(Shape("kind: hyperx, dimensions: [4, 2]"), "leaf0"),
            "h0 leaf1 leaf2 leaf3 leaf4");
  EXPECT_EQ(Neighbours(Shape("kind: hypercube, dimensions: 3, hosts_per_leaf: 2"), "leaf5"),
            "h10 h11 leaf4 leaf7 leaf1");
  EXPECT_EQ(Neighbours(Shape("kind: dragonfly+, groups: 3, spines: 2"), "spine3"),
            "leaf2 leaf3 spine1 spine5");
}

TEST(Shapes, PlanesAreSeparateCopiesThatEachGetPaths) {
  const Scenario scenario = Read("fabric: {planes: 2, spines: 2, routing: pinned}\nworkload: [{}]");
  EXPECT_EQ(Neighbours(scenario.fabric, "h1"), "leaf1 p1.leaf1");
  EXPECT_EQ(Neighbours(scenario.fabric, "p1.leaf1"), "h1 p1.spine0 p1.spine1");
  EXPECT_EQ(scenario.transport.paths, 4U);
}

TEST(Graph, GivesAHostANicForEachLinkOrElseASwitchOfItsOwn) {
  const FabricSpec homed = Read(kFabricFile,
                                "4 2 4\n2 3\n0 2 1G 1us 0\n0 3 1G 1us 0\n"
                                "1 2 1G 1us 0\n1 3 1G 1us 0\n")
                               .fabric;
  EXPECT_EQ(Neighbours(homed, "h0"), "s2 s3");
  const FabricSpec chain = Read(kFabricFile, "3 0 2\n\n0 1 1G 1us 0\n1 2 1G 1us 0\n").fabric;
  EXPECT_EQ(Neighbours(chain, "s1"), "s0 s2 h1");
  EXPECT_EQ(LinkOf(chain, "h1-s1").rate, Rate::Gbps(2));
}

TEST(Graph, OfSimAiListsTheSwitchesInsideServersFirst) {
  const std::string data =
      "4 2 1 1 4 H100\n2 3\n0 2 900G 20ns 0\n0 3 1G 1us 0\n1 2 900G 20ns 0\n1 3 1G 1us 0\n";
  const std::vector<HostLinks> hosts = LinksOfHosts(BuildTopology(Read(kFabricFile, data).fabric));
  EXPECT_EQ(hosts[0].nics.size(), 1U);
  EXPECT_TRUE(hosts[0].server && hosts[0].server == hosts[1].server);
  Refused(kFabricFile, With(data, "1 2 900G", "3 2 900G"), "data:5", "joins an NVSwitch");
  Refused(std::string(kFabricFile) + "faults: [{kind: down, node: s2}]", data, "s.yaml:3",
          "inside a server");
}

TEST(Matrix, AFailureIsALinkThatIsDownAndRoutedRound) {
  const Scenario scenario = Read(kFlowFile,
                                 "Nodes 16\nConnections 1\nFailures 1\n0->9 start 0 size 1\n"
                                 "failure switch_type AGG switch_id 1 link_id 1\n");
  EXPECT_EQ(scenario.faults,
            (std::vector<FaultSpec>{{.link = "agg1-spine3", .reroute = Duration::zero()}}));
}

TEST(Matrix, MessagesWithOneIdShareAConnection) {
  const Scenario scenario = Read(kFlowFile,
                                 "Connections 3\n0->1 id 1 msg 1 start 0 size 5\n"
                                 "0->1 id 1 msg 2 start 0 size 7\n0->1 id 2 msg start 0 size 9\n");
  ASSERT_EQ(Pairs(scenario), "0>1 0>1");
  EXPECT_EQ(scenario.workload[0].sizes, (std::vector<uint64_t>{5, 7}));
}

constexpr const char* kTraining =
    "HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: 2 ep: 2 pp: 1 all_gpus: 8\n2\n"
    "one\t-1\t10\tALLGATHER\t64\t20\tNONE\t0\t30\tREDUCESCATTER\t128\t5\n"
    "two\t-1\t40\tALLTOALL_EP\t256\t50\tNONE\t0\t60\tALLREDUCE_DP_EP\t512\t5\n";

TEST(Tables, APointThatMayMarkThousandsOfNanosecondsGetsAWarning) {
  ExpectWarning(Read(kFlowFile, With(kTraining, "\t40\t", "\t150.000\t")), "data:4",
                "'150.000' is read as 150 ns");
  ExpectWarning(Read(kFabricFile, With(kTwoTiers, "ns 1000", "ns 1.000")), "data:10",
                "'1.000' is read as 1 ns");
  EXPECT_EQ(Read(kFlowFile, With(kTraining, "\t40\t", "\t150.0000\t")).warnings, Strings());
}

TEST(Training, GoesForwardAndThenBackInTheGroupsThatItNames) {
  const JobSpec job = Read(kFlowFile, kTraining).jobs.at(0);
  EXPECT_EQ(job.hosts.size(), 8U);
  std::ostringstream steps;
  for (const Step& step : StepsOf(job)) {
    steps << step.compute.count() << (step.blocks ? "" : "&");
    if (step.collective) {
      steps << ':' << step.collective->bytes << '/' << step.grouping.size << 'x'
            << step.grouping.stride;
    }
    steps << ' ';
  }
  EXPECT_EQ(steps.str(), "10:64/2x1 40:256/2x2 50 60&:512/2x4 20 30&:128/4x2 ");
}

TEST(Training, SaysWhatItCannotUse) {
  ExpectWarning(Read(kFlowFile, With(kTraining, "pp: 1", "pp: 2")), "data:1", "pp is not used");
  Refused(kFlowFile, With(kTraining, "gpus: 8", "gpus: 32"), "data:1", "there are 16 hosts");
  Refused(kFlowFile, With(kTraining, "ep: 2", "ep: 3"), "data:1", "do not divide");
  Refused(kFlowFile, With(kTraining, "\n2\n", "\n3\n"), "data:2", "the file holds 2");
  Refused(kFlowFile, With(kTraining, "ALLGATHER", "ALLGETHER"), "data:3", "'allgather'");
}

TEST(Training, LeavesNoWordOfItsHeaderUnread) {
  const auto refused = [](auto old_part, auto new_part, auto phrase) {
    Refused(kFlowFile, With(kTraining, old_part, new_part), "data:1", phrase);
  };
  refused("group: 2", "group=2", "write 'model_parallel_npu_group: NUMBER'");
  refused("ep: 2", "ep=2", "write 'ep: NUMBER'");
  refused("parallel", "paralel", "did you mean 'model_parallel_npu_group'");
  refused("all_gpus", "all_gpu", "did you mean 'all_gpus'");
  refused("pp: 1", "ep: 1", "'ep' twice");
  const auto with = [](auto words) { return Read(kFlowFile, With(kTraining, "pp: 1", words)); };
  ExpectWarning(with("tp: 2 mode: 1"), "data:1", "'tp: mode:' is unknown");
  ExpectWarning(with("pp: 1 024"), "data:1", "'024' is unknown");
  ExpectWarning(with("checkpoints: 2 0 1 checkpoint_initiates: 1 1"), "data:1", "checkpoints are");
  EXPECT_TRUE(with("pp:1 vpp: 8 ga: 1 checkpoints: 0 checkpoint_initiates: 0 pp_comm 5.0") ==
              Read(kFlowFile, kTraining));
}

TEST(Formats, NoneIsPresumedOfAFileThatBeginsLikeNone) {
  Refused(kFlowFile, std::string("My run\n") + kTraining, "data:1", "a SimAI workload with");
  Refused(kFlowFile, With(kTriggered, "Nodes", "Nodse"), "data:1", "did you mean 'nodes'");
  Refused(kFlowFile, With(kTriggered, "Triggers", "x"), "data:3", "of an htsim matrix");
  Refused(kFabricFile, "x4 2 1 1 4 H100\n2 3\n", "data:1", "SimAI's with the number of nodes");
  Refused(kFabricFile, With(kTwoTiers, "Nodes", "Nodse"), "data:2", "did you mean 'nodes'");
}

TEST(Collectives, TakeTheirHostsInTheOrderAskedFor) {
  const auto hosts = [](const std::string& order) {
    return Read("fabric: {k: 4}\nworkload: [{collective: broadcast, hosts: [h3, h1*], order: " +
                order + "}]")
        .jobs.at(0)
        .hosts;
  };
  EXPECT_EQ(hosts("near"), (std::vector<uint32_t>{1, 3, 10, 11, 12, 13, 14, 15}));
  EXPECT_EQ(hosts("listed"), (std::vector<uint32_t>{3, 1, 10, 11, 12, 13, 14, 15}));
  EXPECT_NE(hosts("shuffled"), hosts("near"));
  EXPECT_TRUE(std::ranges::is_permutation(hosts("shuffled"), hosts("near")));
  EXPECT_EQ(Pairs(Read("fabric: {k: 4}\nworkload: [{pattern: ring, hosts: [h2, h7, h9]}]")),
            "2>7 7>9 9>2");
}

TEST(Hosts, TypicalGivesThreeCostsThatEachKeyOverrides) {
  const Scenario scenario =
      Read("hosts: {cost: typical, copy_rate: 5Gbps, cores: 2}\nfabric: {}\nworkload: [{}]");
  EXPECT_EQ(scenario.hosts, (HostsSpec{Duration(50), Rate::Gbps(5), microseconds(100), 2}));
}

}  // namespace
}  // namespace mprud::sim
