#include "sim/report/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "frontends/watch/explain.h"
#include "sim/report/limits.h"
#include "sim/report/links.h"
#include "sim/report/timeline.h"
#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;

constexpr size_t kMaxIndentedItems = 1024;  // Flows and links together.

std::string Dump(const Json& json, bool indent = true) {
  return json.dump(indent ? 2 : -1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) +
         "\n";
}

// Indenting would double the size of a report that no person could read anyway.
bool IsSmall(const Report& report) {
  return report.outcome.flows.size() + report.outcome.fabric.links.size() <= kMaxIndentedItems;
}

Json Header(bool passed) {
  return {{"version", kReportVersion}, {"simulated", true}, {"passed", passed}};
}

Json OrNull(std::optional<double> number) { return number ? Json(*number) : Json(); }
Json MicrosecondsOrNull(std::optional<Duration> time) {
  return time ? Json(Microseconds(*time)) : Json();
}

template <typename Items, typename Convert>
Json ArrayOf(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json MetricsJson(const std::vector<Metric>& metrics) {
  Json json = Json::object();
  for (const Metric& metric : metrics) {
    Json& value = json[std::string(metric.name)];
    if (const auto* count = std::get_if<uint64_t>(&metric.value)) value = *count;
    if (const auto* number = std::get_if<double>(&metric.value)) value = *number;
  }
  return json;
}

Json JudgementJson(const Judgement& judgement) {
  return {{"metric", judgement.expectation.metric},
          {"min", OrNull(judgement.expectation.min)},
          {"max", OrNull(judgement.expectation.max)},
          {"value", OrNull(judgement.value)},
          {"holds", judgement.holds}};
}

Json LinkJson(const LinkFigures& link) {
  return {{"payload_bytes", link.payload_bytes},
          {"drops", link.drops},
          {"buffer_drops", link.buffer_drops},
          {"packets", link.packets},
          {"ecn_marks", link.ecn_marks},
          {"peak_queue_bytes", link.peak_queue_bytes},
          {"pauses", link.pauses},
          {"paused_us", Microseconds(link.paused)},
          {"failover_us", MicrosecondsOrNull(link.failover)},
          {"reuse_us", MicrosecondsOrNull(link.reuse)}};
}

// Links are appended directly, since looking each name up in an ordered object takes linear time.
void AddLinks(const FabricFigures& fabric, const Topology& topology, Json& json) {
  Json::object_t links;
  Json::object_t series;
  for (const auto& [name, figures] : NameLinks(fabric, topology)) {
    links.emplace_back(name, LinkJson(figures));
    if (!figures.payload_series.empty()) series.emplace_back(name, figures.payload_series);
  }
  json["links"] = std::move(links);
  json["series"] = {{"start_us", Microseconds(fabric.series_start)},
                    {"step_us", Microseconds(fabric.series_step)},
                    {"payload_bytes", std::move(series)}};
}

Json FlowJson(const FlowOutcome& flow, const Topology& topology) {
  return {
      {"from", topology.nodes[flow.from]},
      {"to", topology.nodes[flow.to]},
      {"finished", flow.finished},
      {"messages", flow.count},
      {"messages_posted", flow.messages_posted},
      {"messages_delivered", flow.messages_delivered},
      {"messages_failed", flow.messages_failed},
      {"bytes_delivered", flow.bytes_delivered},
      {"bytes_in_place", flow.bytes_in_place},
      {"first_post_us", MicrosecondsOrNull(flow.first_post)},
      {"duration_us", MicrosecondsOrNull(DurationOf(flow))},
      {"goodput_gbps", GoodputGbps(flow)},
      {"message_max_us", MicrosecondsOrNull(flow.latencies.Percentile(100))},
      {"connections", flow.connections},
      {"first_error", flow.first_error == Code::kOk ? Json() : Json(Describe(flow.first_error))}};
}

Json HostJson(const HostOutcome& host, const Topology& topology) {
  const NicCounters& nic = host.nic;
  return {{"host", topology.nodes[host.host]},
          {"queue_pairs_max", nic.queue_pairs.peak},
          {"queue_pair_errors", nic.queue_pair_errors},
          {"slow_calls", nic.slow_calls},
          {"cpu_percent", 100 * host.busy_share},
          {"sent", nic.sent},
          {"received", nic.delivered},
          {"dropped",
           {{"bad_crc", nic.bad_crc},
            {"buffer_full", host.buffer_drops},
            {"over_mtu", nic.over_mtu},
            {"wrong_address", nic.wrong_address},
            {"unknown_queue_pair", nic.unknown_queue_pair},
            {"queue_pair_in_error", nic.queue_pair_in_error},
            {"wrong_q_key", nic.wrong_q_key},
            {"no_receive", nic.no_receive},
            {"receive_failed", nic.receive_failed}}}};
}

Json PathJson(const PathCounters& path) {
  return {{"up", path.up},
          {"datagrams_sent", path.datagrams_sent},
          {"bytes_sent", path.bytes_sent},
          {"datagrams_lost", path.datagrams_lost},
          {"probes_sent", path.probes_sent},
          {"ecn_marks", path.ecn_marks},
          {"relabels", path.relabels},
          {"failures", path.failures},
          {"returns", path.returns},
          {"round_trip_us", Microseconds(path.round_trip)},
          {"window_bytes", path.window_bytes}};
}

Json LimitJson(const LimitTimes& times, watch::Sent sent, const std::string& sentence) {
  if (times.total() == 0) return nullptr;
  const std::optional<Limit> main = watch::MainLimit(times, sent);
  Json json = {{"main", main ? Json(NameOf(*main)) : Json()}, {"why", sentence}};
  for (size_t limit = 0; limit < kLimitNames.size(); ++limit) {
    json["times_us"][kLimitNames[limit]] = Microseconds(Duration(times.ns[limit]));
  }
  return json;
}

Json ViewJson(const TransportView& view) {
  const ConnectionCounters& counters = view.counters;
  return {{"mtu_bytes", counters.mtu},
          {"messages_sent", counters.messages_sent},
          {"bytes_sent", counters.bytes_sent},
          {"retransmissions", counters.retransmissions},
          {"fillers_sent", counters.fillers_sent},
          {"chunks_split", counters.chunks_split},
          {"messages_received", counters.messages_received},
          {"bytes_received", counters.bytes_received},
          {"chunks_in_place", counters.chunks_in_place},
          {"chunks_copied", counters.chunks_copied},
          {"parked", counters.parked},
          {"no_room", counters.no_room},
          {"duplicates", counters.duplicates},
          {"reports_sent", counters.reports_sent},
          {"lanes_flushed", counters.lanes_flushed},
          {"malformed", counters.malformed},
          {"limit", LimitJson(counters.limited, watch::SentBy(counters, view.paths),
                              watch::Explain(counters, view.paths))},
          {"paths", ArrayOf(view.paths, PathJson)}};
}

// What the report of a run and that of a comparison both begin with.
Json VerdictJson(const Report& report) {
  Json json = Header(report.passed());
  json["failures"] = ArrayOf(report.failures, [](const Failure& failure) { return failure.text; });
  json["warnings"] = report.scenario.warnings;
  json["name"] = report.scenario.name;
  json["seed"] = report.scenario.seed;
  return json;
}

Json ReportJson(const Report& report) {
  const Outcome& outcome = report.outcome;
  const Topology topology = BuildTopology(report.scenario.fabric);
  Json json = VerdictJson(report);
  json["transport"] = NameOf(report.scenario.transport.kind);
  json["pfc"] = report.scenario.fabric.pfc;
  json["payload"] = report.scenario.has_payload ? "checked" : "none";
  if (const auto& cache = report.scenario.fabric.queue_pair_cache) {
    json["queue_pair_cache"] = {{"model", true},
                                {"entries", cache->entries},
                                {"miss_us", Microseconds(cache->miss)},
                                {"misses", outcome.fabric.cache_misses}};
  }
  json["digest"] = fmt::format("{:016x}", outcome.fabric.digest);
  json["end_us"] = Microseconds(outcome.end);
  json["metrics"] = MetricsJson(report.metrics);
  json["limit"] = LimitJson(LimitsOf(outcome), SentIn(outcome), ExplainRun(outcome));
  json["expect"] = ArrayOf(report.judgements, JudgementJson);
  json["flows"] =
      ArrayOf(outcome.flows, [&](const FlowOutcome& flow) { return FlowJson(flow, topology); });
  json["nics"] =
      ArrayOf(outcome.hosts, [&](const HostOutcome& host) { return HostJson(host, topology); });
  json["timeline"] = ArrayOf(BuildTimeline(report, topology), [](const Moment& moment) {
    return Json{{"at_us", Microseconds(moment.at)}, {"what", moment.text}};
  });
  const std::span detailed(outcome.flows.data(),
                           std::min<size_t>(outcome.flows.size(), kDetailedFlows));
  json["transport_counters"] = ArrayOf(detailed, [](const FlowOutcome& flow) {
    return Json{{"sender", ViewJson(flow.sender)}, {"receiver", ViewJson(flow.receiver)}};
  });
  AddLinks(outcome.fabric, topology, json);
  return json;
}

}  // namespace

std::string ToJson(const Report& report) { return Dump(ReportJson(report), IsSmall(report)); }

std::string ToJson(const Comparison& comparison) {
  Json json = VerdictJson(comparison.reports.front());
  for (const Report& report : comparison.reports) {
    json[std::string(NameOf(report.scenario.transport.kind))] = ReportJson(report);
  }
  return Dump(json, IsSmall(comparison.reports.front()));
}

std::string ToJson(const SearchReport& report) {
  Json json = Header(report.failures.empty());
  json["first_seed"] = report.first_seed;
  json["last_seed"] = report.last_seed;
  json["runs"] = report.runs;
  json["failures"] = ArrayOf(report.failures, [](const SeedFailure& failed) {
    return Json{{"seed", failed.seed},
                {"kind", failed.failure.kind},
                {"failure", failed.failure.text},
                {"file", failed.file.empty() ? Json() : Json(failed.file)},
                {"scenario", failed.scenario}};
  });
  for (size_t path = 0; path < kRarePaths.size(); ++path) {
    json["rare_paths"][kRarePaths[path]] = {{"runs", report.rare_runs[path]},
                                            {"times", report.rare[path]}};
  }
  return Dump(json);
}

std::string ToJson(const SweepReport& sweep) {
  Json json = Header(sweep.passed());
  json["warnings"] = sweep.warnings;
  json["name"] = sweep.name;
  json["keys"] = sweep.keys;
  json["runs"] = ArrayOf(sweep.runs, [&sweep](const SweepRun& run) {
    Json values = Json::object();
    for (size_t key = 0; key < sweep.keys.size(); ++key) values[sweep.keys[key]] = run.values[key];
    return Json{{"values", values},
                {"passed", run.failures.empty()},
                {"failures", run.failures},
                {"metrics", MetricsJson(run.metrics)}};
  });
  return Dump(json);
}

std::string ErrorToJson(std::string_view message) {
  Json json = Header(/*passed=*/false);
  json["error"] = message;
  return Dump(json);
}

}  // namespace mprud::sim
