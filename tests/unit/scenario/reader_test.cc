// What good files mean, however they are saved, overridden or written out.

#include "sim/scenario/reader.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "sim/scenario/topology.h"
#include "sim/scenario/writer.h"

namespace mprud::sim {

void PrintTo(const Scenario& scenario, std::ostream* out) {
  *out << '\n' << WriteScenario(scenario);
}

namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr std::string_view kSmallest = "fabric: {}\nworkload: [{}]\n";

// No value here is a default.
constexpr std::string_view kEveryKey = R"(name: every key
seed: 18446744073709551615
limit: 250ms
fabric:
  leaves: 3
  spines: 2
  hosts_per_leaf: 2
  host_rate: 100Gbps
  link_rate: 2.5Gbps
  link_delay: 3us
  buffer: 2MiB
  ecn: [10KB, 20KB]
  mtu: 1024
  routing: spray
  scatter_entries: 1
  pfc: true
  queue_pair_cache: {entries: 64, miss: 2us}
transport: {kind: rc, paths: 7, placement: copy, peer_timeout: 50ms, lanes: 0, buffers: 9,
            first_sequence: 4294967295}
workload:
  - {from: h5, to: h2, size: [0, 5GiB], count: 6, depth: 2, start: 1ms, receive_delay: 0}
faults:
  - {kind: down, link: spine1-leaf2, one_way: true, at: 2ms, until: 6ms}
  - {kind: flap, node: "spine*", period: 1ms}
  - {kind: reorder, link: "*-leaf0", probability: 1%, delay: 20us}
  - {kind: drop, link: h0-leaf0, packets: [7, 1]}
  - {kind: rate, link: h0-leaf0, rate: 1Gbps}
  - {kind: restart, node: h2, at: 1ms, until: 2ms}
expect:
  goodput_gbps: {min: 0.5}
  messages_failed: 2
  failover_us: {min: 1, max: 100}
  reuse_us: null
)";

Scenario EveryKey() {
  return {
      .name = "every key",
      .seed = UINT64_MAX,
      .limit = milliseconds(250),
      .fabric = {.leaves = 3,
                 .spines = 2,
                 .hosts_per_leaf = 2,
                 .host_rate = Rate::Gbps(100),
                 .link_rate = Rate{2'500'000'000},
                 .link_delay = microseconds(3),
                 .buffer_bytes = 2 << 20,
                 .ecn_min_bytes = 10'000,
                 .ecn_max_bytes = 20'000,
                 .pfc = true,
                 .mtu = 1024,
                 .routing = Routing::kSpray,
                 .scatter_entries = 1,
                 .queue_pair_cache = QueuePairCache{64, microseconds(2)}},
      .transport = {.kind = TransportKind::kRc,
                    .paths = 7,
                    .placement = Placement::kCopy,
                    .peer_timeout = milliseconds(50),
                    .lanes = 0,
                    .buffers = 9,
                    .first_sequence = UINT32_MAX},
      .workload = {{5, 2, {0, uint64_t{5} << 30}, 6, 2, milliseconds(1), Duration::zero()}},
      .faults = {{.link = "spine1-leaf2",
                  .one_way = true,
                  .at = milliseconds(2),
                  .until = milliseconds(6)},
                 {.kind = FaultKind::kFlap, .node = "spine*", .period = milliseconds(1)},
                 {.kind = FaultKind::kReorder,
                  .link = "*-leaf0",
                  .probability = 0.01,
                  .delay = microseconds(20)},
                 {.kind = FaultKind::kDrop, .link = "h0-leaf0", .packets = {7, 1}},
                 {.kind = FaultKind::kRate, .link = "h0-leaf0", .rate = Rate::Gbps(1)},
                 {.kind = FaultKind::kRestart,
                  .node = "h2",
                  .at = milliseconds(1),
                  .until = milliseconds(2)}},
      .expect = {{"goodput_gbps", 0.5, std::nullopt},
                 {"messages_failed", 2, 2},
                 {"failover_us", 1, 100},
                 {"reuse_us", std::nullopt, std::nullopt}},
  };
}

Scenario Read(std::string_view text, const std::vector<std::string>& overrides = {}) {
  const Result<Scenario> scenario = ReadScenarioText(text, "test.yaml", overrides);
  if (scenario.ok()) return *scenario;
  ADD_FAILURE() << scenario.error().message;
  return {};
}

std::string Replace(std::string_view original, std::string_view from, std::string_view to) {
  std::string text(original);
  EXPECT_NE(text.find(from), std::string::npos) << from;
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string Utf16(std::u16string_view units, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : units) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(Reader, PutsEveryKeyInItsPlace) { EXPECT_EQ(Read(kEveryKey), EveryKey()); }

TEST(Reader, KeysLeftOutTakeTheDocumentedDefaults) {
  EXPECT_EQ(Read(kSmallest), Read(R"(
version: 1
name:
seed: 1
limit: 10s
fabric: {kind: leaf-spine, leaves: 2, spines: 4, hosts_per_leaf: 1, host_rate: 40Gbps,
         link_rate: 40Gbps, link_delay: 1us, buffer: 1MiB, ecn: [40KB, 160KB], pfc: false,
         mtu: 4096, routing: ecmp, scatter_entries: 2}
transport: {kind: mprud, paths: 64, placement: auto, peer_timeout: 5s}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 1, depth: 1, start: 0us, op: send, overlap: false,
     priority: 0}
faults:
expect:
)"));
}

TEST(Reader, PathsAreTheLibrarysUnlessTheyArePinned) {
  EXPECT_EQ(Read(kSmallest, {"fabric.spines=2"}).transport.paths, 64U);
  EXPECT_EQ(PathsToCover(Read(kSmallest, {"fabric.spines=8"}).fabric), 8U);
  EXPECT_EQ(PathsToCover(Read(kSmallest, {"fabric.spines=100"}).fabric), 64U);
  EXPECT_EQ(PathsToCover(Read(kSmallest, {"fabric.spines=2"}).fabric), 4U);

  EXPECT_EQ(Read(kSmallest, {"fabric={spines: 2, routing: pinned}"}).transport.paths, 2U);
}

TEST(Reader, NullRemovesTheExpectationOfAMetricThatAlwaysHasAValue) {
  EXPECT_TRUE(Read(kSmallest, {"expect.packets=7", "expect.packets=null"}).expect.empty());
  EXPECT_EQ(Read(kSmallest, {"expect.reuse_us=null"}).expect.size(), 1U);
}

TEST(Reader, ASingleLeafNeedsNoSpine) {
  const Scenario scenario =
      Read(kSmallest, {"fabric={leaves: 1, spines: 0, hosts_per_leaf: 2, routing: pinned}"});
  EXPECT_EQ(scenario.fabric.spines, 0U);
  EXPECT_EQ(scenario.transport.paths, 1U);
}

TEST(Reader, LineEndingsMarksAndOddSpacesChangeNothing) {
  const std::string text(kEveryKey);
  for (const std::string& variant :
       {Replace(text, "\n", "\r\n"), Replace(text, "\n", "\r"), "\xef\xbb\xbf" + text,
        Replace(text, " ", "\u00a0"), Replace(text, " ", "\xa0"), Replace(text, "\n", " \t\n\n"),
        Replace(text, "leaves", "lea\u200bves"), "---\n" + text + "...\n", text + "---\n",
        text.substr(0, text.size() - 1)}) {
    EXPECT_EQ(Read(variant), EveryKey()) << variant;
  }
}

TEST(Reader, ReadsUtf16InEitherByteOrder) {
  const std::u16string text =
      u"name: \u20ac\U0001f680\r\nfabric: {link_delay: 2\u00b5s}\r\nworkload: [{}]\r\n";
  const Scenario expected = Read(kSmallest, {"name=\u20ac\U0001f680", "fabric.link_delay=2us"});
  EXPECT_EQ(expected.name, "\u20ac\U0001f680");
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(Read(Utf16(text, big_endian)), expected);
    EXPECT_EQ(Read(Utf16(u"\ufeff" + text, big_endian)), expected);
  }
}

TEST(Reader, SpellingsOfOneValueChangeNothing) {
  const std::vector<std::vector<std::string_view>> spellings = {
      {"3us", "3 \xb5s", "3\u00b5s", "3000 NS", "'3us'"},
      {"100Gbps", "100 Gb/s", "100G"},
      {"fabric:", "FABRIC:", "\"Fabric\" :"},
      {"spray", "Spray"},
      {"h5", "H5"},
      {"true", "True", "yes"},
      {"null", "~", "NULL"},
      {"spine1-leaf2", "Spine1 - LEAF2", "spine1\u2013leaf2", "spine1\x96leaf2"},
      {"\"spine*\"", "spine*", "\u201cspine*\u201d"},
      {"goodput_gbps: {min: 0.5}", "Goodput_Gbps: {MIN: 500 Mb/s}"},
      {"max: 100", "max: 0.1ms", "max: 1e2"},
  };
  for (const std::vector<std::string_view>& same : spellings) {
    for (const std::string_view spelling : same) {
      EXPECT_EQ(Read(Replace(kEveryKey, same.front(), spelling)), EveryKey()) << spelling;
    }
  }
}

TEST(Reader, BoundsMayCarryTheUnitOfTheirMetric) {
  EXPECT_EQ(Read(kSmallest, {"expect={bytes_delivered: 1KiB, in_place_percent: {min: 99 %}}"}),
            Read(kSmallest, {"expect={bytes_delivered: 1024, in_place_percent: {min: 99}}"}));
}

TEST(Reader, ExpandsAliasesAndMergeKeysIntoSeparateCopies) {
  EXPECT_EQ(Read("fabric: {}\nworkload: [&a {size: 5, count: 2}, *a, {count: 3, <<: *a}]",
                 {"workload.0.size=6"}),
            Read(kSmallest,
                 {"workload=[{size: 6, count: 2}, {size: 5, count: 2}, {size: 5, count: 3}]"}));
}

TEST(Override, ChangesOnlyTheKeyThatItNames) {
  Scenario expected = EveryKey();
  expected.seed = 9;
  expected.transport.placement = Placement::kReverse;
  expected.workload[0].sizes = {1, 2048};
  expected.workload[0].count = 3;
  expected.expect[0].min = 7;
  EXPECT_EQ(Read(kEveryKey,
                 {"seed=8", "seed=9", "Transport.Placement = reverse", "workload.0.size=[1, 2]",
                  "workload[0].size[1]=2 KiB", "workload[0].count=3", "expect.goodput_gbps.min=7"}),
            expected);
}

TEST(Override, MakesMissingMapsAndAddsToLists) {
  EXPECT_EQ(Read(kSmallest, {"transport.paths=2", "expect.packets.max=9", "faults.0.kind=down",
                             "faults.0.node=h0", "workload.1={size: 3}"}),
            Read("{fabric: {}, transport: {paths: 2}, workload: [{}, {size: 3}],"
                 " faults: [{kind: down, node: h0}], expect: {packets: {max: 9}}}"));
}

TEST(Override, ClearsListsAndRestoresDefaults) {
  EXPECT_TRUE(Read(kEveryKey, {"faults=[]"}).faults.empty());
  EXPECT_TRUE(Read(kEveryKey, {"expect={}"}).expect.empty());
  EXPECT_FALSE(Read(kEveryKey, {"faults.0.until=null"}).faults.at(0).until.has_value());
}

TEST(Override, OfOneBoundKeepsTheOtherOfABareValue) {
  EXPECT_TRUE(Read(kEveryKey, {"expect.messages_failed.max=5"}).expect.at(1) ==
              (Expectation{"messages_failed", 2, 5}));
}

TEST(Writer, LeavesOutDefaults) {
  EXPECT_EQ(WriteScenario(Read(kSmallest, {"fabric.spines=8", "faults.0={kind: down, node: h1}"})),
            "fabric: {spines: 8}\n"
            "workload:\n  - {from: h0, to: h1, size: 1MiB}\n"
            "faults:\n  - {kind: down, node: h1}\n");
}

TEST(Writer, EveryKeyReadsBackEqual) { EXPECT_EQ(Read(WriteScenario(EveryKey())), EveryKey()); }

TEST(Writer, AwkwardNamesReadBackEqual) {
  Scenario scenario = Read(kSmallest);
  for (const char* name :
       {"null", "~", "-", "a: b # c", "\"\\'", "two\nlines\t", " é ", "*", "12", "..."}) {
    scenario.name = name;
    EXPECT_EQ(Read(WriteScenario(scenario)), scenario);
  }
}

TEST(Writer, TheProjectsScenariosReadBackEqual) {
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("sim/scenarios")) {
    if (entry.path().extension() != ".yaml") continue;
    const Result<Scenario> scenario = ReadScenarioFile(entry.path());
    ASSERT_TRUE(scenario.ok()) << scenario.error().message;
    EXPECT_EQ(Read(WriteScenario(*scenario)), *scenario);
    ++files;
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace mprud::sim
