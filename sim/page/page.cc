// The data that page.js and charts.js draw. It is no format for other programs; --json is.

#include "sim/page/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <vector>

#include "sim/page/fault_marks.h"
#include "sim/page/frame.h"
#include "sim/page/link_loads.h"
#include "sim/report/limits.h"
#include "sim/report/wording.h"
#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxLines = 12;
constexpr size_t kMaxFaultMarks = 64;
constexpr size_t kBusiestLinks = 12;
constexpr size_t kMaxRankedLoads = 200;

template <typename Item, typename Show>
Json FirstLines(const std::vector<Item>& items, Show show) {
  Json lines = Json::array();
  for (size_t i = 0; i < std::min(items.size(), kMaxLines); ++i) {
    lines.push_back(ShowText(std::invoke(show, items[i])));
  }
  if (items.size() > kMaxLines) {
    lines.push_back(fmt::format("and {} more; --json has them all", items.size() - kMaxLines));
  }
  return lines;
}

// Pairs of a time and the percentage of `total` that took no longer. `completed` were added.
Json Distribution(const Latencies& times, uint64_t completed, uint64_t total) {
  Json points = Json::array();
  if (completed == 0) return points;
  const double percent_each = 100 / static_cast<double>(std::max(completed, total));
  for (uint32_t permille = 0; permille <= 1000; permille += permille < 990 ? 10 : 1) {
    const uint64_t rank = (completed * permille + 999) / 1000;
    const Duration time = times.Permille(permille).value_or(Duration::zero());
    points.push_back({Microseconds(time), percent_each * static_cast<double>(rank)});
  }
  return points;
}

Json MessageTimes(const std::vector<FlowOutcome>& flows) {
  Latencies times;
  uint64_t delivered = 0;
  uint64_t posted = 0;
  for (const FlowOutcome& flow : flows) {
    times.Merge(flow.latencies);
    delivered += flow.messages_delivered;
    posted += flow.messages_posted;
  }
  return Distribution(times, delivered, posted);
}

Json FlowTimes(const std::vector<FlowOutcome>& flows) {
  Latencies times;
  uint64_t whole = 0;
  for (const FlowOutcome& flow : flows) {
    const std::optional<Duration> time = DurationOf(flow);
    if (!time || flow.messages_delivered < flow.count) continue;
    times.Add(*time);
    ++whole;
  }
  return Distribution(times, whole, flows.size());
}

std::string ShowRoute(const PathSeries& path, const Topology& topology) {
  if (!path.forks) return "all other routes";
  if (path.forks->empty()) return "the only route";
  std::vector<std::string> names;
  for (const uint32_t link : *path.forks) {
    names.push_back(topology.nodes[topology.links[link].to] + CableSuffix(topology, link));
  }
  return "via " + ShowNames(names);
}

// By flow.
Json Routes(const FabricFigures& fabric, const Topology& topology) {
  Json flows = Json::array();
  for (const PathSeries& path : fabric.paths) {
    flows[path.flow].push_back(
        {{"name", ShowRoute(path, topology)}, {"bytes", path.payload_series}});
  }
  return flows;
}

Json RunJson(const Report& report, const Topology& topology) {
  const Outcome& outcome = report.outcome;
  return {{"transport", NameOf(report.scenario.transport.kind)},
          {"start_us", Microseconds(outcome.fabric.series_start)},
          {"step_us", Microseconds(outcome.fabric.series_step)},
          {"end_us", Microseconds(outcome.end)},
          {"arrived_bytes", outcome.fabric.arrived_series},
          {"routes", Routes(outcome.fabric, topology)},
          {"message_times", MessageTimes(outcome.flows)},
          {"flow_times", FlowTimes(outcome.flows)}};
}

std::string ShowTrouble(const LinkFigures& link) {
  return fmt::format("queue up to {}, {} marks, {} drops, {} pauses",
                     ShowBytes(link.peak_queue_bytes), link.ecn_marks, link.drops, link.pauses);
}

void AddLinks(std::span<const Report> reports, const Topology& topology, Json& data) {
  std::vector<std::vector<double>> loads;
  loads.reserve(reports.size());
  for (const Report& report : reports) loads.push_back(LinkLoads(report.outcome, topology));
  const std::vector<uint32_t> busiest = BusiestLinks(loads, kBusiestLinks);
  data["link_count"] = topology.links.size();
  data["busiest_links"] = Json::array();
  for (const uint32_t link : busiest) {
    data["busiest_links"].push_back(LinkName(topology, link) + CableSuffix(topology, link));
  }
  for (size_t number = 0; number < reports.size(); ++number) {
    Json& run = data["runs"][number];
    run["switch_loads"] = RankLoads(loads[number], topology, true, kMaxRankedLoads);
    run["host_loads"] = RankLoads(loads[number], topology, false, kMaxRankedLoads);
    for (const uint32_t link : busiest) {
      run["busiest"].push_back(
          {{"load", loads[number][link]},
           {"trouble", ShowTrouble(reports[number].outcome.fabric.links[link])}});
    }
  }
}

void AddFlows(const Report& report, Json& data) {
  const std::vector<FlowOutcome>& flows = report.outcome.flows;
  data["flow_count"] = flows.size();
  data["long_flows"] = std::ranges::any_of(flows, [](const auto& flow) { return flow.count > 1; });
  data["traced_flows"] = Json::array();
  for (size_t flow = 0; flow < std::min<size_t>(flows.size(), kTracedFlows); ++flow) {
    data["traced_flows"].push_back(ShowFlow(report.scenario.fabric, flow, flows[flow]));
  }
}

void AddFaults(std::span<const Report> reports, Json& data) {
  Duration end{};
  for (const Report& report : reports) end = std::max(end, report.outcome.end);
  std::vector<FaultMark> marks = MarkFaults(reports.front().scenario.faults, end);
  data["fault_count"] = marks.size();
  marks.resize(std::min(marks.size(), kMaxFaultMarks));
  data["faults"] = Json::array();
  for (const FaultMark& mark : marks) {
    data["faults"].push_back({{"at_us", Microseconds(mark.at)},
                              {"until_us", mark.until ? Json(Microseconds(*mark.until)) : Json()},
                              {"label", mark.label},
                              {"when", "from " + ShowTime(mark.at) +
                                           (mark.until ? " to " + ShowTime(*mark.until) : " on")}});
  }
}

Json Expectations(const Report& report) {
  Json rows = Json::array();
  for (const Judgement& judgement : report.judgements) {
    rows.push_back({{"holds", judgement.holds},
                    {"metric", judgement.expectation.metric},
                    {"value", ShowNumber(judgement.value)},
                    {"bounds", DescribeBounds(judgement.expectation)}});
  }
  return rows;
}

// The verdict is that of the first report.
Json PageData(std::span<const Report> reports) {
  const Report& judged = reports.front();
  const Scenario& scenario = judged.scenario;
  const Topology topology = BuildTopology(scenario.fabric);
  Json data = {{"name", ShowText(scenario.name)},
               {"passed", judged.passed()},
               {"setting", fmt::format("seed {}, {}, {}", scenario.seed,
                                       ShowTransport(scenario.transport), ShowSetting(scenario))},
               {"failures", FirstLines(judged.failures, &Failure::text)},
               {"warnings", FirstLines(scenario.warnings, std::identity())},
               {"notes", NotesOn(reports)},
               {"expectations", Expectations(judged)}};
  if (const std::string sentence = ExplainRun(judged.outcome); !sentence.empty()) {
    data["notes"].push_back("mprud, by its own account: " + sentence);
  }
  if (judged.baseline()) {
    data["notes"].push_back(
        "expectations bind mprud only, so failed messages do not fail this run");
  }
  for (const FigureRow& row : Tabulate(reports)) {
    data["figures"].push_back({{"label", row.label}, {"cells", row.cells}});
  }
  for (const Report& report : reports) data["runs"].push_back(RunJson(report, topology));
  AddLinks(reports, topology, data);
  AddFlows(judged, data);
  AddFaults(reports, data);
  return data;
}

std::string Render(std::span<const Report> reports) {
  return kRunFrame.Fill(
      PageData(reports).dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
}

}  // namespace

std::string ToHtml(const Report& report) { return Render({&report, 1}); }
std::string ToHtml(const Comparison& comparison) { return Render(comparison.reports); }

}  // namespace mprud::sim
