// What the reader says about bad files: where, why, and what to do.

#include <gtest/gtest.h>

#include <fstream>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "sim/scenario/reader.h"

namespace mprud::sim {
namespace {

using Phrases = std::initializer_list<std::string_view>;

void ExpectError(const Result<Scenario>& result, const std::string& start, Phrases phrases) {
  ASSERT_FALSE(result.ok()) << "expected " << start << *phrases.begin();
  const std::string& message = result.error().message;
  EXPECT_EQ(result.code(), Code::kInvalidArgument);
  EXPECT_TRUE(message.starts_with(start)) << message << "\ndoes not start with " << start;
  for (const std::string_view phrase : phrases) {
    EXPECT_NE(message.find(phrase), std::string::npos) << message << "\nlacks " << phrase;
  }
}

void Refused(const std::string& text, int line, Phrases phrases) {
  ExpectError(ReadScenarioText(text, "bad.yaml"), "bad.yaml:" + std::to_string(line) + ": ",
              phrases);
}

// Each of these puts its argument on line 3 of a file that is otherwise good.
void TopRefused(const std::string& line, Phrases phrases) {
  Refused("fabric: {}\nworkload: [{}]\n" + line + "\n", 3, phrases);
}
void FabricRefused(const std::string& line, Phrases phrases) {
  Refused("fabric:\n  # Comment.\n  " + line + "\nworkload: [{}]\n", 3, phrases);
}
void FlowRefused(const std::string& keys, Phrases phrases) {
  Refused("fabric: {}\nworkload:\n  - {" + keys + "}\n", 3, phrases);
}
void FaultRefused(const std::string& keys, Phrases phrases) {
  Refused("fabric: {}\nfaults:\n  - {" + keys + "}\nworkload: [{}]\n", 3, phrases);
}

void OverrideRefused(const std::string& assignment, Phrases phrases) {
  const std::vector<std::string> overrides = {"seed=2", assignment, "name=x"};
  const std::string_view text =
      "fabric: {leaves: 2, ecn: [1, 2]}\nworkload: [{from: h0, to: h1}]\n"
      "faults: [{kind: down, node: h0, at: 1ms, until: 2ms}]\n";
  ExpectError(ReadScenarioText(text, "bad.yaml", overrides), "bad.yaml: --set " + assignment + ": ",
              phrases);
}

std::string Repeat(std::string_view text, int times) {
  std::string repeated;
  for (int i = 0; i < times; ++i) repeated += text;
  return repeated;
}

TEST(Refusal, SuggestsWhatAMisspeltWordWasMeantToBe) {
  TopRefused("fualts: []", {"unknown key 'fualts'", "did you mean 'faults'?"});
  FabricRefused("Spins: 4", {"'Spins'", "did you mean 'spines'?"});
  FabricRefused("routing: pined", {"fabric.routing", "did you mean 'pinned'?"});
  FlowRefused("form: h0", {"did you mean 'from'?"});
  FlowRefused("to: host1", {"unknown host 'host1'", "did you mean 'h1'?"});
  FaultRefused("kind: los, node: h0", {"did you mean 'loss'?"});
  FaultRefused("kind: down, link: leaf0-spien*", {"did you mean 'spine*'?"});
  TopRefused("expect: {goodput: 1}", {"did you mean 'goodput_gbps'?"});
  TopRefused("expect: {packets: {minimum: 1}}", {"did you mean 'min'?"});
}

TEST(Refusal, ListsTheChoicesWhenNoneIsNear) {
  FabricRefused("routing: flowlet", {"use pinned, ecmp, spray or adaptive"});
  FlowRefused("to: h2", {"'h2'", "choose from h0 to h1"});
  FlowRefused("to: leaf0", {"unknown host 'leaf0'"});
}

TEST(Refusal, OperationsAndPriorities) {
  FlowRefused("op: wrte", {"'wrte'", "'write'"});
  FlowRefused("op: [read, atomic]", {"op[1]", "'atomic'"});
  FlowRefused("op: []", {"empty"});
  FlowRefused("overlap: often", {"overlap", "true or false"});
  FlowRefused("priority: 8", {"priority", "from 0 to 7"});
}

TEST(Refusal, AKindOfFabricNeedsItsOwnKey) {
  FabricRefused("k: 5", {"5 is odd", "4 or 6"});
  FabricRefused("k: 1000", {"'1000'", "from 2 to 40"});
  FabricRefused("file: absent.topo", {"cannot read 'absent.topo'", "No such file"});
  FabricRefused("file: /dev/null", {"is empty"});
  FabricRefused("queue_pair_cache: {miss: 1us}", {"'entries'"});
  Refused("fabric: {kind: fat-tree}\nworkload: [{}]", 1, {"needs the key 'k'"});
  Refused("fabric: {kind: file}\nworkload: [{}]", 1, {"needs the key 'file'"});
}

TEST(Refusal, AWorkloadEntryIsOfOneSort) {
  FlowRefused("pattern: incast", {"needs the key 'to'"});
  FlowRefused("pattern: ring, to: h1", {"only incast"});
  FlowRefused("pattern: ring, from: h1", {"'from' does not go with 'pattern'"});
  FlowRefused("pattern: alltoall", {"did you mean 'all-to-all'"});
  FlowRefused("file: a.cm, size: 2", {"'size' does not go with 'file'"});
  FlowRefused(R"(file: "1\n0 1 3 9 0\n", count: 2)", {"'count' does not go with 'file'"});
  FlowRefused("load: 30%, size: 1", {"'size' does not go with 'load'"});
  FlowRefused("load: 30%", {"sizes_from, load and duration"});
  FlowRefused("sizes_from: a, load: 30, duration: 1ms", {"load", "'30'", "100%"});
}

TEST(Refusal, AHugePatternIsNotBuilt) {
  Refused("fabric: {k: 24}\nworkload: [{pattern: all-to-all}]", 2, {"11940480 flows", "500000"});
}

TEST(Refusal, BlamesTheVersionOfANewerFileBeforeItsKeys) {
  Refused("novelty: 1\nversion: 2\n", 2, {"reads version 1", "'2'"});
}

TEST(Refusal, CatchesAKeyGivenTwiceInAnyCase) {
  TopRefused("Fabric: {}", {"duplicate key 'Fabric'", "line 1"});
  FlowRefused("size: 1, size: 2", {"duplicate key 'size'"});
}

TEST(Refusal, NamesAMissingKey) {
  Refused("workload: [{}]", 1, {"'fabric' is missing"});
  Refused("fabric: {}", 1, {"'workload' is missing"});
  Refused("fabric: {}\nworkload: []", 2, {"workload: is empty"});
  Refused("fabric: {}\nworkload:\n  - {}\n  -\nseed: 1", 4, {"workload[1]: is empty"});
  FaultRefused("node: h0", {"needs the key 'kind'"});
  FaultRefused("kind: down", {"'link' or 'node'"});
  FaultRefused("kind: pause", {"needs the key 'node'"});
  FaultRefused("kind: flap, node: h0", {"needs the key 'period'"});
  FaultRefused("kind: reorder, node: h0, probability: 1%", {"needs the key 'delay'"});
}

TEST(Refusal, CatchesKeysThatDoNotApplyToTheFault) {
  FaultRefused("kind: down, node: h0, probability: 1%", {"probability: does not apply to a down"});
  FaultRefused("kind: pause, link: h0-leaf0", {"link: does not apply to a pause"});
  FaultRefused("kind: restart, node: h0, one_way: true", {"one_way: does not apply"});
  FaultRefused("kind: down, node: h0, link: h0-leaf0", {"both 'link' and 'node'"});
}

TEST(Refusal, CatchesAFaultThatHitsNothing) {
  FaultRefused("kind: down, link: leaf0-spine4", {"matches no link", "spine0 to spine3"});
  FaultRefused("kind: down, link: leaf0-leaf1", {"matches no link"});
  FaultRefused("kind: down, link: leaf0", {"two node names"});
  FaultRefused("kind: down, link: leaf0-", {"matches no link"});
  FaultRefused("kind: down, node: agg*", {"matches no link"});
  FaultRefused("kind: down, node: ''", {"matches no link"});
  FaultRefused("kind: pause, node: leaf0", {"matches no host"});
  Refused("fabric: {}\nworkload: [{}]\nfaults: [{kind: down, node: " + Repeat("x", 99) + "}]", 3,
          {"too long"});
}

TEST(Refusal, CatchesValuesThatContradictEachOther) {
  FlowRefused("from: h1, to: h1", {"both h1"});
  FaultRefused("kind: down, node: h0, at: 2ms, until: 2000us", {"until (2ms) is not after"});
  FabricRefused("ecn: [2KB, 1KB]", {"2KB is above 1KB"});
  TopRefused("expect: {packets: {min: 2, max: 1}}", {"min (2) is above max (1)"});
  FlowRefused("size: 1TiB, count: 1e9", {"lower count or size"});
}

TEST(Refusal, GivesTheRangeOfAValueOutsideIt) {
  TopRefused("transport: {paths: 65}", {"transport.paths: '65'", "1 to 64"});
  TopRefused("transport: {paths: 4294967297}", {"1 to 64"});
  TopRefused("transport: {lanes: 1025}", {"0 to 1024"});
  TopRefused("transport: {peer_timeout: 0}", {"out of range"});
  TopRefused("limit: 1e9s", {"out of range"});
  FabricRefused("spines: 0", {"1 to 256"});
  FabricRefused("leaves: 1", {"2 to 16384 hosts"});
  FabricRefused("hosts_per_leaf: 8193", {"is 16386"});
  FabricRefused("link_rate: 0Gbps", {"out of range"});
  FabricRefused("buffer: 4096", {"out of range"});
  FabricRefused("mtu: 1500", {"256, 512, 1024, 2048 or 4096"});
  FlowRefused("count: 0", {"out of range"});
  FlowRefused("depth: -1", {"negative"});
  FlowRefused("size: [1, 2.5]", {"workload[0].size[1]", "whole number"});
  FaultRefused("kind: loss, node: h0, probability: 5", {"0% to 100%"});
  FaultRefused("kind: flap, node: h0, period: 0", {"out of range"});
  FaultRefused("kind: flap, node: h0, period: 999ns", {"out of range", "1us"});
  FaultRefused("kind: drop, node: h0, packets: [0]", {"from 1"});
}

TEST(Refusal, CatchesAValueOfTheWrongShape) {
  Refused("- a\n- b", 1, {"found a list"});
  Refused("just words", 1, {"found 'just words'"});
  Refused("fabric: {}\nworkload: {from: h0}", 2, {"found a map", "a list"});
  TopRefused("transport: fast", {"found 'fast'"});
  FabricRefused("spines:", {"found no value"});
  FabricRefused("spines: [4]", {"found a list"});
  FabricRefused("pfc: maybe", {"true or false"});
  FabricRefused("ecn: 40KB", {"needs 2"});
  FlowRefused("size: []", {"empty"});
  TopRefused("expect: {packets: }", {"no bound"});
  TopRefused("expect: {packets: [1, 2]}", {"no bound"});
  TopRefused("expect: {fairness: 99%}", {"not a number"});
}

TEST(Refusal, NeverLetsYamlSplitANumberAtItsComma) {
  FlowRefused("size: 1,5MiB", {"comma"});
  FlowRefused("count: 1,000", {"comma"});
  FlowRefused("size: [4,096]", {"comma"});
  FabricRefused("link_delay: 1,5us", {"comma"});
}

TEST(Refusal, PointsAtTheSlipBehindASyntaxError) {
  FaultRefused("kind: down, link: *-spine0", {"alias", "quotes"});
  FaultRefused("kind: down, node: *", {"alias", "quotes"});
  FlowRefused("size:4", {"space after the colon"});
  TopRefused("transport: {paths: 4\nseed: 2\nlimit: 1s", {"{ on this line is not closed"});
  TopRefused("faults: [\n\n", {"[ on this line is not closed"});
  TopRefused("name: \"open\nexpect: {packets: 0}", {"quote"});
  Refused("workload: [{}]\nfabric:\n\tspines: 2\n", 3, {"tab"});
  Refused("{\n\t\"name\": \"\\ud83d\\ude80\"\n}", 2, {"surrogate pair", "\\U0001F680"});
  TopRefused(R"(name: "C:\data")", {"backslash"});
  TopRefused(R"(name: "C:\Users\somebody")", {"backslash"});
  FabricRefused("spines: 2: 3", {"not valid YAML"});
  Refused(",", 1, {"not valid YAML"});
}

TEST(Refusal, CountsLinesTheSameWithAnyLineEnding) {
  Refused("fabric: {}\r\n\r\nworkload: [{}]\r\nseed: x\r\n", 4, {"seed"});
  Refused("fabric: {}\r\rworkload: [{}]\rseed: x\r", 4, {"seed"});
}

TEST(Refusal, TakesExactlyOneDocumentOfText) {
  for (const char* empty : {"", "\n\n", "# Only this.\n", "---\n", "\xef\xbb\xbf"}) {
    Refused(empty, 1, {"empty"});
  }
  Refused("fabric: {}\nworkload: [{}]\n---\nseed: 2\n", 4, {"second YAML document"});
  Refused("\177ELF\2\1\1", 1, {"not text"});
}

TEST(Refusal, SaysWhyAFileCannotBeRead) {
  const std::string folder = testing::TempDir();
  ExpectError(ReadScenarioFile(folder + "none.yaml"), folder + "none.yaml: ", {"No such file"});
  ExpectError(ReadScenarioFile(folder), folder + ": ", {"directory"});
}

TEST(Refusal, BoundsTheSizeOfWhatItReads) {
  TopRefused("name: " + Repeat("[", 5000) + Repeat("]", 5000), {"nested too deeply"});
  TopRefused("name: &a [*a]", {"its own anchor"});
  Refused(Repeat("# Padding.\n", 200'000), 1, {"larger than 2MiB"});
  Refused("fabric: {}\nworkload: [&a {}" + Repeat(", *a", 16'384) + "]", 2, {"at most 16384"});

  std::string doubling = "name: [&a0 [" + Repeat("x", 100'000) + "]";
  for (int i = 1; i < 12; ++i) {
    doubling += ", &a" + std::to_string(i) + " [" + Repeat("*a" + std::to_string(i - 1) + ", ", 9);
    doubling += "x]";
  }
  TopRefused(doubling + "]", {"aliases expanded"});
}

TEST(Refusal, BoundsWhatASmallFileCanMultiply) {
  const std::string large = "fabric: {leaves: 256, spines: 256}\n";
  Refused(large + "workload: [{}]\nfaults: [&a {kind: down, node: h0}" + Repeat(", *a", 510) + "]",
          3, {"at most 510"});
  Refused("fabric: {k: 8}\nworkload: [{}]\nfaults: [{kind: drop, link: '*', packets: [1" +
              Repeat(",1", 2700) + "]}]",
          3, {"2074368", "2000000"});
  Refused("fabric: {}\nworkload: [&a {sizes_from: \"1e9 100\\n\", load: 1%, duration: 1us}" +
              Repeat(", *a", 256) + "]",
          2, {"at most 256", "sizes_from"});
}

TEST(Refusal, CountsAFileEachTimeThatItIsNamed) {
  const std::string path = testing::TempDir() + "flows.txt";
  const auto refused = [&](const std::string& rest, int times, Phrases phrases) {
    std::ofstream(path) << "0\n" << rest;
    const std::string text =
        "fabric: {}\nworkload: [&a {file: '" + path + "'}" + Repeat(", *a", times - 1) + "]";
    ExpectError(ReadScenarioText(text, "bad.yaml"), "", phrases);
  };
  refused(std::string(10'000, '\n'), 200, {"flows.txt:9802: ", "2000000 lines"});
  refused(std::string((1 << 20) + 1, '#'), 1, {"flows.txt:2: ", "longer than 1MiB"});
  FabricRefused("file: /dev/zero", {"more than 64MiB"});
}

TEST(Refusal, ShowsNoControlCharacterAndNoLongOverride) {
  FabricRefused(R"(file: "\e[2J\u009b\u202e")", {"cannot read '?[2J?"
                                                 "?'"});
  const std::vector<std::string> overrides = {"seed=" + Repeat("x", 1000)};
  ExpectError(ReadScenarioText("{fabric: {}, workload: [{}]}", "bad.yaml", overrides),
              "bad.yaml: --set seed=" + Repeat("x", 195) + "...: ", {"not a whole number"});
}

TEST(Refusal, BlamesTheOverrideThatBrokeAGoodFile) {
  OverrideRefused("transport.placment=copy", {"did you mean 'placement'?"});
  OverrideRefused("transprot.paths=2", {"did you mean 'transport'?"});
  OverrideRefused("fabric.leaves=two", {"not a whole number"});
  OverrideRefused("fabric.ecn.1=0", {"is above"});
  OverrideRefused("faults.0.at=3ms", {"not after"});
  OverrideRefused("workload.0.from=h1", {"both h1"});
  OverrideRefused("faults.0.node=*", {"quotes"});
}

TEST(Refusal, ExplainsAMalformedOverride) {
  OverrideRefused("seed", {"KEY=VALUE"});
  OverrideRefused("=1", {"KEY=VALUE"});
  OverrideRefused("fabric..leaves=1", {"KEY=VALUE"});
  OverrideRefused("seed=", {"value is missing"});
  OverrideRefused("workload.size=1", {"workload.0.size"});
  OverrideRefused("workload.2.size=1", {"no entry 2"});
  OverrideRefused("fabric.leaves.x=1", {"single value"});
}

TEST(Refusal, CoversTheKeysOfClusters) {
  TopRefused("hosts: {per_datagram: 2s}", {"hosts.per_datagram", "0 to 1s"});
  TopRefused("payload: no", {"checked", "none"});
  FabricRefused("dimensions: [4, 4]", {"needs the key 'kind'"});
  FabricRefused("planes: 17", {"1 to 16"});
  Refused("fabric: {kind: torus}\nworkload: [{}]", 1, {"needs the key 'dimensions'"});
  Refused("fabric: {kind: hyperx, dimensions: [4096]}\nworkload: [{}]", 1, {"links; keep to"});
  FlowRefused("collective: allreduce", {"did you mean 'all-reduce'"});
  FlowRefused("collective: broadcast, algorithm: tree", {"only an all-reduce"});
  FlowRefused("collective: broadcast, depth: 2", {"'depth' does not go with 'collective'"});
  FlowRefused("collective: broadcast, hosts: [h1, h1]", {"at least two"});
  FlowRefused("collective: broadcast, size: 1TiB, slice: 256", {"a larger slice"});
  FlowRefused("order: near", {"goes only with 'collective'"});
  FlowRefused("shared_receives: 2, receive_delay: 1us", {"does not go with 'shared_receives'"});
  FaultRefused("kind: flap, node: h0, period: 1ms, duty: 100%", {"use kind: down"});
  FaultRefused("kind: loss, node: h0, probability: 1%, reroute: 1ms", {"reroute"});
}

}  // namespace
}  // namespace mprud::sim
