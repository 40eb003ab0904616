// htsim's .cm: a header of counts, a row for each connection, and a row for each trigger and
// failure.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "sim/scenario/bounds.h"
#include "sim/scenario/formats.h"
#include "sim/scenario/triggers.h"

namespace mprud::sim {
namespace {

constexpr auto kRowWords = std::to_array<std::string_view>(
    {"nodes", "connections", "triggers", "failures", "trigger", "failure"});
constexpr auto kFlowKeys = std::to_array<std::string_view>(
    {"id", "start", "size", "trigger", "send_done_trigger", "recv_done_trigger", "prio", "msg"});
constexpr auto kFailureKeys =
    std::to_array<std::string_view>({"switch_type", "switch_id", "link_id"});
constexpr auto kSwitchTypes = std::to_array<std::string_view>({"tor", "agg", "core"});
constexpr size_t kMaxFailures = 128;  // Each is held against every link.
constexpr size_t kMaxMessagesOfConnection = 65'536;
constexpr auto kTriggerKinds = std::to_array<std::string_view>({"oneshot", "multishot", "barrier"});

constexpr size_t kMaxTriggerWords = 6;

enum class TriggerKind : uint8_t { kOneShot, kMultiShot, kBarrier };

struct Trigger {
  TriggerKind kind = TriggerKind::kOneShot;
  uint32_t count = 0;  // Of a barrier, or of the flows that wait for a multishot so far.
};

struct Declared {
  Origin origin;
  uint64_t count = 0;
};

class MatrixReader {
 public:
  MatrixReader(DataFile& file, const HostNumbers& hosts, std::vector<FaultSpec>& faults)
      : file_(file), hosts_(hosts), faults_(faults) {}

  std::vector<FlowSpec> Read() && {
    const Origin first = file_.origin();
    CheckFirstRow();
    for (; file_.has_row(); file_.NextRow()) ReadRow();
    if (!connections_) {
      file_.FailAt(first, "the header lacks the line 'Connections N'; add it");
      return {};
    }
    file_.CheckRowCount(connections_->origin, "connections", connections_->count, rows_);

    // A trigger takes part only through the connections that name it, so spare ones do no harm.
    if (declared_triggers_.count > triggers_.size()) {
      file_.CheckRowCount(declared_triggers_.origin, "triggers", declared_triggers_.count,
                          triggers_.size());
    } else if (declared_triggers_.count < triggers_.size()) {
      file_.WarnAt(connections_->origin,
                   fmt::format("the header declares {} triggers, but the file holds {}",
                               declared_triggers_.count, triggers_.size()));
    }
    ResolveTriggers();
    return std::move(flows_);
  }

 private:
  // A file of no known format comes here too.
  void CheckFirstRow() const {
    const std::string word = file_.Keyword(0);
    if (word.empty() || file_.IsNumber(0) || std::ranges::count(kRowWords, word) > 0) return;
    file_.Fail(fmt::format(
        "{} begins no known workload; a flow file begins with the number of its flows, an htsim "
        "matrix with 'Nodes N', and a SimAI workload with its policy, like HYBRID_TRANSFORMER; {}",
        file_.QuoteRow(),
        Nearest(word, kRowWords) ? Suggest(word, kRowWords) : "put # before a title"));
  }

  void ReadRow() {
    if (!file_.CheckNoEmptyCell()) return;
    const std::string word = file_.Keyword(0);
    if (file_.IsNumber(0)) {
      if (!connections_) {
        file_.Fail("the line 'Connections N' must come before the first connection; add it");
      } else if (rows_++ < connections_->count) {
        ReadConnection();
      }
    } else if (word == "trigger") {
      ReadTrigger();
    } else if (word == "nodes" || word == "failures") {
      ReadCount(UINT32_MAX);
    } else if (word == "connections" && !connections_) {
      connections_ = ReadCount(kMaxFlows);
    } else if (word == "connections") {
      file_.Fail("a second header begins here; give each matrix a file and a workload entry");
    } else if (word == "triggers") {
      declared_triggers_ = ReadCount(kMaxFlows);
    } else if (word == "failure") {
      ReadFailure();
    } else {
      file_.Fail(fmt::format("{} is no line of an htsim matrix; {}", file_.QuoteRow(),
                             Suggest(word, kRowWords)));
    }
  }

  Declared ReadCount(uint64_t max) {
    file_.CheckSize(2, file_.Keyword(0) + " NUMBER");
    return {file_.origin(), file_.Cell(1, file_.Keyword(0)).Count(0, max)};
  }

  void ReadConnection() {
    // "0->1", which may have been typed with spaces.
    std::string ends;
    size_t column = 0;
    while (column < 3 && (ends.find("->") == std::string::npos || ends.ends_with("->"))) {
      ends += file_.Keyword(column++);
    }
    const size_t arrow = ends.find("->");
    if (arrow == std::string::npos) {
      file_.Fail(fmt::format("found {}; write it like '0->1 start 0 size 4096'", file_.QuoteRow()));
      return;
    }
    FlowSpec& flow = flows_.emplace_back();
    origins_.push_back(file_.origin());
    hosts_.ReadEnds(file_, ends.substr(0, arrow), ends.substr(arrow + 2), flow);
    std::vector<std::string_view> keys;
    keys.reserve(kFlowKeys.size());
    const auto has = [&keys](std::string_view key) { return std::ranges::count(keys, key) > 0; };
    for (; column < file_.size() && !file_.failed(); column += 2) {
      const std::string_view key = kFlowKeys.at(file_.Cell(column, "").Choice(kFlowKeys));
      if (has(key)) file_.Fail(fmt::format("the row has '{}' twice; keep one", key));
      keys.push_back(key);
      if (key == "msg" && !file_.IsNumber(column + 1)) {
        --column;  // Its number is optional.
      } else {
        ReadFlowKey(key, column + 1, flow);
      }
    }
    if (!has("size")) file_.Fail("the connection has no size; add one, like 'size 4096'");
    if (has("start") == has("trigger")) {
      file_.Fail("the connection needs either 'start MICROSECONDS' or 'trigger ID'; write one");
    }
    if (has("msg") && has("id") && !file_.failed()) ShareConnection();
  }

  // Rows with `msg` and one id are messages of one connection, which is a flow if they start
  // together.
  void ShareConnection() {
    const auto [known, is_new] = by_id_.try_emplace(id_, flows_.size() - 1);
    if (is_new) return;
    FlowSpec& first = flows_[known->second];
    const FlowSpec& row = flows_.back();
    if (std::tie(first.from, first.to, first.start) != std::tie(row.from, row.to, row.start) ||
        !TriggersOf(first).empty() || !TriggersOf(row).empty() ||
        first.count == kMaxMessagesOfConnection) {
      known->second = flows_.size() - 1;
      return WarnOnce("messages with triggers, or that start apart, get a connection each");
    }
    first.sizes.push_back(row.sizes.front());
    first.count = ++first.depth;
    flows_.pop_back();
    origins_.pop_back();
  }

  // A link that is down from the start, and that the switches know of.
  void ReadFailure() {
    if (!file_.CheckSize(7, "failure switch_type AGG switch_id NUMBER link_id NUMBER")) return;
    std::array<std::optional<uint64_t>, kFailureKeys.size()> values;
    for (size_t column = 1; column < file_.size(); column += 2) {
      const size_t key = file_.Cell(column, "failure").Choice(kFailureKeys);
      const Field value = file_.Cell(column + 1, kFailureKeys.at(key));
      if (values.at(key)) {
        file_.Fail(fmt::format("the row has '{}' twice; keep one", kFailureKeys.at(key)));
      }
      values.at(key) = key == 0 ? value.Choice(kSwitchTypes) : value.Count(0, UINT32_MAX);
    }
    if (faults_.size() == kMaxFailures) {
      file_.Fail(fmt::format(
          "the workload has more than {} failure rows; use faults, with * for many links",
          kMaxFailures));
    }
    if (file_.failed()) return;
    const uint64_t type = values[0].value_or(0);
    const std::string name =
        fmt::format("{}{}", std::array{"leaf", "agg", "spine"}.at(type), values[1].value_or(0));
    AddFailure(name, /*goes_up=*/type != 2, values[2].value_or(0));
  }

  void AddFailure(const std::string& name, bool goes_up, uint64_t place) {
    const Topology& topology = hosts_.topology();
    const auto node =
        static_cast<uint32_t>(std::ranges::find(topology.nodes, name) - topology.nodes.begin());
    std::map<uint32_t, uint32_t> cables;  // By the switch that they lead to.
    for (const Link& link : topology.links) {
      if (link.from == node && link.to >= topology.hosts && (link.to > node) == goes_up) {
        ++cables[link.to];
      }
    }
    if (place >= cables.size()) {
      return file_.Fail(fmt::format(
          "{} names link {} of {}, but the fabric has {}; correct the row, or use its topology",
          file_.QuoteRow(), place, name,
          node == topology.nodes.size() ? "no such switch"
                                        : fmt::format("{} there", cables.size())));
    }
    const auto [other, count] = *std::next(cables.begin(), static_cast<ptrdiff_t>(place));
    if (count > 1) WarnOnce("a failure takes down all cables of a bundle here, not only the first");
    faults_.push_back({.link = name + "-" + topology.nodes[other], .reroute = Duration::zero()});
  }

  void ReadFlowKey(std::string_view key, size_t column, FlowSpec& flow) {
    const Field value = file_.Cell(column, key);
    if (key == "id") id_ = value.Count(0, UINT32_MAX);
    if (key == "msg") value.Count(0, UINT32_MAX);
    if (key == "trigger") flow.after = {.trigger = value.Count32(1, UINT32_MAX)};
    if (key == "send_done_trigger") flow.send_done_trigger = ReadRaised(value);
    if (key == "recv_done_trigger") flow.recv_done_trigger = ReadRaised(value);
    if (key == "prio") {
      value.Count(0, INT32_MAX);
      WarnOnce("prio is not used; the entry's key 'priority' holds for all its flows");
    }
    if (key == "size") {
      flow.sizes = {value.Size(0, kMaxMessageBytes)};
      if (flow.sizes[0] == 0) WarnOnce("size 0 is an empty message here, not a flow without end");
    }
    if (key == "start") flow.start = file_.Time(column, key, std::chrono::microseconds(1));
  }

  // To htsim, trigger 0 is none.
  static std::optional<uint32_t> ReadRaised(const Field& value) {
    const uint32_t id = value.Count32(0, UINT32_MAX);
    return id == 0 ? std::nullopt : std::optional(id);
  }

  void WarnOnce(std::string_view cause) {
    if (warned_.insert(cause).second) file_.WarnAt(file_.origin(), cause);
  }

  void ReadTrigger() {
    Trigger trigger;
    uint32_t id = 0;
    int kinds = 0;
    for (size_t column = 1; column < std::min(file_.size(), kMaxTriggerWords); ++column) {
      if (const std::string key = file_.Keyword(column); key == "id" || key == "count") {
        (key == "id" ? id : trigger.count) = file_.Cell(++column, key).Count32(1, UINT32_MAX);
      } else {
        trigger.kind =
            static_cast<TriggerKind>(file_.Cell(column, "trigger").Choice(kTriggerKinds));
        ++kinds;
      }
    }
    const bool barrier = trigger.kind == TriggerKind::kBarrier;
    if (id == 0 || kinds != 1 || file_.size() > kMaxTriggerWords ||
        (barrier && trigger.count == 0)) {
      file_.Fail(
          fmt::format("found {}; write it like 'trigger id 1 oneshot', 'trigger id 1 "
                      "multishot' or 'trigger id 1 barrier count 4'",
                      file_.QuoteRow()));
    }
    if (!barrier) trigger.count = 0;
    if (!triggers_.emplace(id, trigger).second) {
      file_.Fail(fmt::format("trigger {} is defined twice; keep one", id));
    }
  }

  void ResolveTriggers() {
    for (size_t i = 0; i < flows_.size() && !file_.failed(); ++i) {
      for (const uint32_t id : TriggersOf(flows_[i])) {
        if (triggers_.contains(id)) continue;
        file_.FailAt(origins_[i], fmt::format("trigger {0} is not defined; add a line like "
                                              "'trigger id {0} oneshot'",
                                              id));
      }
      std::optional<TriggerWait>& after = flows_[i].after;
      if (!after) continue;
      Trigger& trigger = triggers_[after->trigger];
      if (trigger.kind == TriggerKind::kMultiShot) ++trigger.count;
      if (trigger.kind != TriggerKind::kOneShot) after->count = trigger.count;
    }
    if (file_.failed()) return;
    if (const std::optional<size_t> stuck = FindStuckFlow(flows_)) {
      const TriggerWait wait = flows_[*stuck].after.value_or(TriggerWait());
      file_.FailAt(origins_[*stuck],
                   fmt::format("the connection can never start: trigger {} needs {} firing{}, and "
                               "too few connections that can start fire it",
                               wait.trigger, wait.count, wait.count == 1 ? "" : "s"));
    }
    RenumberTriggers(flows_);
  }

  DataFile& file_;
  const HostNumbers& hosts_;
  std::vector<FaultSpec>& faults_;
  uint64_t id_ = 0;                   // Of the present row.
  std::map<uint64_t, size_t> by_id_;  // The flows of rows with `msg`.
  std::optional<Declared> connections_;
  Declared declared_triggers_;
  uint64_t rows_ = 0;
  std::vector<FlowSpec> flows_;
  std::vector<Origin> origins_;  // By flow.
  std::map<uint32_t, Trigger> triggers_;
  std::set<std::string_view> warned_;
};

}  // namespace

std::vector<FlowSpec> ReadMatrix(DataFile& file, const HostNumbers& hosts,
                                 std::vector<FaultSpec>& faults) {
  return MatrixReader(file, hosts, faults).Read();
}

}  // namespace mprud::sim
