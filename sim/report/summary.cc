#include "sim/report/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "frontends/watch/explain.h"
#include "sim/report/limits.h"
#include "sim/report/links.h"
#include "sim/report/section.h"
#include "sim/report/timeline.h"
#include "sim/report/wording.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

constexpr size_t kMaxDetailedFlows = 4;  // With more, only the slowest are listed.
constexpr size_t kRanked = 5;
constexpr size_t kMaxChartRows = 16;
constexpr size_t kChartColumns = 64;
constexpr size_t kSharesPerLine = 4;
constexpr size_t kMaxPathLines = 16;  // With more, only their shares are listed.
constexpr std::string_view kShades = " .:-=+*#";

double Percent(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
}

Lines Figures(const Report& report) {
  const auto value = [&](std::string_view name) { return ValueOf(report.metrics, name); };
  const auto count = [&](std::string_view name) { return static_cast<uint64_t>(*value(name)); };
  const auto time = [&](std::string_view name) {
    return ShowTime(Duration(std::llround(*value(name) * 1e3)));
  };
  Lines lines;
  const auto add = [&](std::string_view label, const std::string& text) {
    lines.push_back(fmt::format("{:<10}{}", label, text));
  };

  add("messages", fmt::format("{} posted, {} delivered, {} failed", count("messages_posted"),
                              count("messages_delivered"), count("messages_failed")));
  if (value("duration_us")) {
    add("goodput", fmt::format("{:.2f} Gb/s ({} in {}, {})", *value("goodput_gbps"),
                               ShowBytes(count("bytes_delivered")), time("duration_us"),
                               report.scenario.has_payload
                                   ? fmt::format("{} bytes wrong", count("bytes_wrong"))
                                   : "not compared"));
    add("latency", fmt::format("median {}, 99th percentile {}, longest {}", time("message_p50_us"),
                               time("message_p99_us"), time("message_max_us")));
  }
  if (value("step_us")) add("training", time("step_us") + " a step");
  if (value("bus_gbps")) {
    add("bus", fmt::format("{:.2f} Gb/s ({:.2f} GB/s), {} a collective", *value("bus_gbps"),
                           *value("bus_gbps") / 8, time("collective_us")));
  }
  for (const JobOutcome& job : report.outcome.jobs) {
    if (job.failure.empty()) continue;
    add("bus", "none, as a collective " + job.failure);
    break;
  }
  if (!report.scenario.hosts.is_free()) {
    add("CPU", fmt::format("{:.1f}% of the busiest host's cores, of which it has {}",
                           *value("cpu_percent"), report.scenario.hosts.cores));
  }
  if (value("in_place_percent")) {
    add("in place", fmt::format("{:.2f}% of the bytes, written by the NIC to their final address",
                                *value("in_place_percent")));
    add("sent", fmt::format("{:.4f} bytes for each one delivered", *value("sent_per_needed")));
  }
  add("packets",
      fmt::format("{} sent, {} dropped at full buffers", count("packets"), count("switch_drops")));
  const FabricSpec& fabric = report.scenario.fabric;
  if (fabric.pfc) add("PFC", fmt::format("{} pauses", report.outcome.fabric.pauses));
  add("NIC", fmt::format("at most {} queue pairs on a host", count("queue_pairs_max")));
  if (fabric.queue_pair_cache) {
    add("cache",
        fmt::format("{} misses of {} each, with room for {} queue pairs (a model)",
                    report.outcome.fabric.cache_misses, ShowTime(fabric.queue_pair_cache->miss),
                    fabric.queue_pair_cache->entries));
  }
  if (value("failover_us")) {
    add("failover", "the last payload entered a dead link after " + time("failover_us"));
  }
  if (value("reuse_us")) {
    add("reuse", "the first payload crossed a repaired link after " + time("reuse_us"));
  }
  if (report.outcome.flows.size() > 1 && value("fairness") && value("flow_max_us")) {
    add("flows", fmt::format("{}, the slowest {}, fairness {:.3f}", report.outcome.flows.size(),
                             time("flow_max_us"), *value("fairness")));
  }
  return lines;
}

// The payload that left each group of spines, by column of the chart.
std::vector<std::vector<uint64_t>> SpineLoads(const Report& report, const Topology& topology,
                                              size_t group) {
  const FabricFigures& fabric = report.outcome.fabric;
  const size_t steps_per_column = (fabric.series_steps + kChartColumns - 1) / kChartColumns;
  const size_t columns = (fabric.series_steps + steps_per_column - 1) / steps_per_column;
  const size_t first_spine = topology.nodes.size() - topology.spines;
  std::vector loads((topology.spines + group - 1) / group, std::vector<uint64_t>(columns));
  for (size_t link = 0; link < fabric.links.size(); ++link) {
    if (topology.links[link].from < first_spine) continue;
    const std::vector<uint64_t>& series = fabric.links[link].payload_series;
    for (size_t step = 0; step < series.size(); ++step) {
      loads[(topology.links[link].from - first_spine) / group][step / steps_per_column] +=
          series[step];
    }
  }
  return loads;
}

std::string SpineChart(const Report& report, const Topology& topology) {
  const FabricFigures& fabric = report.outcome.fabric;
  if (fabric.series_steps == 0 || topology.spines == 0) return {};
  const size_t group = (topology.spines + kMaxChartRows - 1) / kMaxChartRows;
  const std::vector<std::vector<uint64_t>> loads = SpineLoads(report, topology, group);
  uint64_t total = 0;
  uint64_t peak = 0;
  for (const std::vector<uint64_t>& load : loads) {
    total = std::accumulate(load.begin(), load.end(), total);
    peak = std::max(peak, std::ranges::max(load));
  }
  if (total == 0) return {};

  Lines lines;
  for (const std::vector<uint64_t>& load : loads) {
    std::string chart;
    for (const uint64_t bytes : load) {
      chart += kShades[(bytes * (kShades.size() - 1) + peak - 1) / peak];
    }
    const uint64_t bytes = std::accumulate(load.begin(), load.end(), uint64_t{0});
    const size_t first = lines.size() * group;
    const size_t last = std::min<size_t>(first + group, topology.spines) - 1;
    const std::span names = std::span(topology.nodes).last(topology.spines);
    const std::string name =
        group == 1 ? names[first]
                   : fmt::format("{}..{}", names[first],
                                 names[last].substr(names[last].starts_with('s') ? 5 : 0));
    const size_t width = group == 1 ? std::max<size_t>(8, names.back().size() + 1)
                                    : std::max<size_t>(15, 2 * names.back().size() - 1);
    lines.push_back(fmt::format("{:<{}}{:5.1f}% |{}|", name, width, Percent(bytes, total), chart));
  }
  const Duration end = fabric.series_start + fabric.series_step * fabric.series_steps;
  return Section(fmt::format("Payload through each spine, from {} to {}",
                             ShowTime(fabric.series_start), ShowTime(end)),
                 lines);
}

Lines LimitsAndPaths(const Report& report) {
  const Outcome& outcome = report.outcome;
  Lines lines;
  if (outcome.flows.size() > kMaxDetailedFlows) {
    if (const std::string sentence = ExplainRun(outcome); !sentence.empty()) {
      lines.push_back(fmt::format("The times of all {} flows, added up", outcome.flows.size()));
      lines.push_back("  " + sentence);
    }
    return lines;
  }
  for (size_t number = 0; number < outcome.flows.size(); ++number) {
    const FlowOutcome& flow = outcome.flows[number];
    const std::vector<PathCounters>& paths = flow.sender.paths;
    uint64_t total = 0;
    for (const PathCounters& path : paths) total += path.bytes_sent;
    if (total == 0) continue;
    lines.push_back(fmt::format("{}, {} retransmissions",
                                ShowFlow(report.scenario.fabric, number, flow),
                                flow.sender.counters.retransmissions));
    if (const LimitTimes& times = flow.sender.counters.limited; times.total() > 0) {
      lines.push_back(
          "  " + watch::ExplainLimits(times, watch::SentBy(flow.sender.counters, paths), paths));
      if (paths.size() <= kMaxPathLines) {
        for (const std::string& line : watch::DescribePaths(paths)) lines.push_back("  " + line);
        continue;
      }
    }
    for (size_t path = 0; path < paths.size(); ++path) {
      if (path % kSharesPerLine == 0) lines.emplace_back();
      lines.back() +=
          fmt::format("  path {:<2} {:5.1f}%{:7}", path, Percent(paths[path].bytes_sent, total),
                      paths[path].up ? "" : " (down)");
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

// The numbers of the kRanked items with the largest keys, largest first.
template <typename Item, typename Key>
std::vector<size_t> Rank(const std::vector<Item>& items, Key key) {
  std::vector<size_t> numbers(items.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  std::ranges::stable_sort(numbers, std::greater(),
                           [&](size_t number) { return key(items[number]); });
  numbers.resize(std::min(numbers.size(), kRanked));
  return numbers;
}

Lines SlowestFlows(const Report& report) {
  const std::vector<FlowOutcome>& flows = report.outcome.flows;
  if (flows.size() <= kMaxDetailedFlows) return {};
  Lines lines;
  for (const size_t number : Rank(flows, DurationOf)) {
    const FlowOutcome& flow = flows[number];
    const std::optional<Duration> duration = DurationOf(flow);
    if (!duration) break;
    lines.push_back(fmt::format("{:<28}{:>11} for {}, {:.2f} Gb/s",
                                ShowFlow(report.scenario.fabric, number, flow), ShowTime(*duration),
                                ShowBytes(flow.bytes_delivered), GoodputGbps(flow)));
  }
  return lines;
}

Lines CongestedLinks(const Report& report, const Topology& topology) {
  const std::vector<NamedLink> links = NameLinks(report.outcome.fabric, topology);
  const auto trouble = [](const NamedLink& link) {
    return std::tuple(link.figures.buffer_drops, link.figures.ecn_marks, link.figures.pauses);
  };
  Lines lines;
  for (const size_t number : Rank(links, trouble)) {
    const auto& [name, link] = links[number];
    if (link.buffer_drops + link.ecn_marks + link.pauses == 0) break;
    lines.push_back(fmt::format("{:<18}queue up to {}, {} marks, {} drops", name,
                                ShowBytes(link.peak_queue_bytes), link.ecn_marks,
                                link.buffer_drops));
    if (link.pauses > 0) lines.back() += ", paused for " + ShowTime(link.paused);
  }
  return lines;
}

// The answers of many flows would crowd the faults out.
Lines TimelineLines(const Report& report, const Topology& topology) {
  Lines lines;
  for (const Moment& moment : BuildTimeline(report, topology)) {
    if (!moment.fault && report.outcome.flows.size() > kMaxDetailedFlows) continue;
    lines.push_back(fmt::format("{:>11}  {}", ShowTime(moment.at), moment.text));
  }
  return lines;
}

Lines Expectations(const Report& report) {
  if (report.baseline()) {
    return {"none: they bind mprud only, so failed messages do not fail this run"};
  }
  Lines lines;
  for (const Judgement& judgement : report.judgements) {
    lines.push_back(fmt::format("{:<8}{:<20}{:<12} expected {}", judgement.holds ? "ok" : "MISSED",
                                judgement.expectation.metric, ShowNumber(judgement.value),
                                DescribeBounds(judgement.expectation)));
  }
  return lines;
}

Lines RarePathLines(const SearchReport& report) {
  constexpr size_t kColumns = 3;
  Lines lines((kRarePaths.size() + kColumns - 1) / kColumns);
  for (size_t path = 0; path < kRarePaths.size(); ++path) {
    const uint64_t runs = report.rare_runs[path];
    std::string& line = lines[path % lines.size()];
    line += fmt::format("{}{:<27}{:>7}", line.empty() ? "" : "   ", kRarePaths[path],
                        runs > 0 ? std::to_string(runs) : "NEVER");
  }
  return lines;
}

}  // namespace

std::string Summarize(const Report& report) {
  const Scenario& scenario = report.scenario;
  const Topology topology = BuildTopology(scenario.fabric);
  return fmt::format("{}: {} (simulated, seed {}, {}, {})\n", ShowText(scenario.name),
                     report.passed() ? "PASSED" : "FAILED", scenario.seed,
                     ShowTransport(scenario.transport), ShowSetting(scenario)) +
         Section(fmt::format("After {} of simulated time", ShowTime(report.outcome.end)),
                 Figures(report)) +
         SpineChart(report, topology) +
         Section("What limited the senders, and each path's share, as the transport counts them",
                 LimitsAndPaths(report)) +
         Section("The slowest flows", SlowestFlows(report)) +
         Section("The most congested links", CongestedLinks(report, topology)) +
         Section("Timeline", TimelineLines(report, topology)) +
         Section("Expectations", Expectations(report)) + Section("Failures", FailureLines(report));
}

std::string Summarize(const SearchReport& report) {
  Lines lines;
  for (const SeedFailure& failed : report.failures) {
    lines.push_back(fmt::format("seed {}: {}", failed.seed, ShowText(failed.failure.text)));
    if (!failed.file.empty()) lines.push_back("  mprud-sim run " + ShowText(failed.file));
  }
  std::string text =
      fmt::format("seeds {}..{}: {} (simulated, {} runs, {} failures)\n", report.first_seed,
                  report.last_seed, lines.empty() ? "PASSED" : "FAILED", report.runs,
                  report.failures.size()) +
      Section("Rare paths, and the runs that reached each", RarePathLines(report)) +
      Section("Failures", lines);
  if (!lines.empty() && report.failures.front().file.empty()) {
    const SeedFailure& first = report.failures.front();
    text += fmt::format("\nThe first as {}; --out DIR writes them all\n\n{}",
                        first.shrunk ? "a minimal scenario" : "it was drawn", first.scenario);
  }
  return text;
}

}  // namespace mprud::sim
