#include "tools/program/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "frontends/watch/explain.h"
#include "tools/cli/program.h"

namespace mprud::tool {
namespace {

using Json = nlohmann::ordered_json;

double Microseconds(Duration time) { return Nanoseconds(time) / 1e3; }

Json Ratio(uint64_t part, uint64_t whole, double scale) {
  if (whole == 0) return nullptr;
  return scale * static_cast<double>(part) / static_cast<double>(whole);
}

Json MetricsOf(const Figures& figures, bool checked) {
  const uint64_t delivered = figures.messages_delivered();
  Json metrics;
  metrics["messages_posted"] = std::max(figures.messages_posted, delivered);
  metrics["messages_delivered"] = delivered;
  metrics["messages_failed"] = figures.messages_posted - figures.messages_confirmed;
  metrics["bytes_delivered"] = figures.bytes_delivered();
  metrics["bytes_wrong"] = checked ? Json(figures.bytes_wrong) : Json();
  metrics["duration_us"] = Microseconds(figures.duration);
  metrics["goodput_gbps"] = figures.goodput_gbps();
  metrics["in_place_percent"] = Ratio(figures.bytes_in_place, figures.bytes_received, 100);
  metrics["sent_per_needed"] =
      figures.bytes_sent == 0 ? Json() : Ratio(figures.bytes_sent, figures.bytes_confirmed, 1);
  metrics["messages_per_second"] = figures.PerSecond(delivered);
  metrics["longest_gap_us"] =
      figures.longest_gap == Duration::zero() ? Json() : Json(Microseconds(figures.longest_gap));
  if (const LatencyFigures& latency = figures.latency; latency.samples > 0) {
    metrics["latency_min_us"] = latency.min;
    metrics["latency_p50_us"] = latency.p50;
    metrics["latency_p99_us"] = latency.p99;
    metrics["latency_p999_us"] = latency.p999;
    metrics["latency_max_us"] = latency.max;
    metrics["latency_mean_us"] = latency.mean;
  }
  return metrics;
}

void AddReadings(const std::vector<Reading>& readings, Json& object) {
  for (const Reading& reading : readings) {
    const std::string name(reading.name);
    if (const auto* time = std::get_if<Duration>(&reading.value)) {
      object[name + "_us"] = Microseconds(*time);
    } else if (const auto* flag = std::get_if<bool>(&reading.value)) {
      object[name] = *flag;
    } else {
      object[name] = std::get<uint64_t>(reading.value);
    }
  }
}

void AddCounters(const Snapshot& snapshot, Json& report) {
  AddReadings(ReadingsOf(snapshot.connection), report["connection"]);
  report["paths"] = Json::array();
  for (size_t index = 0; index < snapshot.paths.size(); ++index) {
    Json path;
    path["local"] = snapshot.ends[index].local;
    path["remote"] = snapshot.ends[index].remote;
    AddReadings(ReadingsOf(snapshot.paths[index]), path);
    report["paths"].push_back(path);
  }
}

// The main limit of the run, and what this side knows of the paths.
struct Verdict {
  LimitTimes times;
  watch::Sent sent;
  std::vector<PathCounters> paths;
  bool has_sent = false;
  watch::ProgramCauses causes;

  std::string Sentence() const {
    return watch::ExplainLimits(times, sent, has_sent ? paths : std::vector<PathCounters>(),
                                causes);
  }
};

Verdict VerdictOn(const Outcome& outcome, const Snapshot& snapshot) {
  const Figures figures = outcome.figures.value_or(Figures{});
  Verdict verdict{.times = figures.limited,
                  .sent = {figures.messages_delivered(),
                           std::max(figures.bytes_delivered(), figures.bytes_sent)},
                  .has_sent = !watch::MostlyReceives(snapshot.connection.Of("bytes_sent"),
                                                     snapshot.connection.Of("bytes_received")),
                  .causes = outcome.causes};
  // After a failure the sides have not told each other.
  if (verdict.times.total() == 0 || !outcome.status.ok()) {
    verdict.times = verdict.has_sent ? LimitsIn(snapshot.connection) : LimitTimes();
  }
  for (const mprud_path& path : snapshot.paths) {
    verdict.paths.push_back({.datagrams_sent = path.datagrams_sent,
                             .bytes_sent = path.bytes_sent,
                             .datagrams_lost = path.datagrams_lost,
                             .ecn_marks = path.ecn_marks,
                             .failures = path.failures,
                             .up = path.up != 0,
                             .round_trip = Duration(path.round_trip_ns)});
  }
  return verdict;
}

Json LimitJson(const Verdict& verdict) {
  if (verdict.times.total() == 0) return nullptr;
  const std::optional<Limit> main = watch::MainLimit(verdict.times, verdict.sent);
  Json json = {{"main", main ? Json(NameOf(*main)) : Json()}, {"why", verdict.Sentence()}};
  for (size_t limit = 0; limit < kLimitNames.size(); ++limit) {
    json["times_us"][kLimitNames[limit]] = Microseconds(Duration(verdict.times.ns[limit]));
  }
  return json;
}

std::string FormatVerdict(const Outcome& outcome, const Snapshot& snapshot) {
  const Verdict verdict = VerdictOn(outcome, snapshot);
  std::string text = verdict.Sentence() + "\n";
  if (!verdict.has_sent) return text + "  The side that sent has a line for each path.\n";
  const std::vector<std::string> lines = watch::DescribePaths(verdict.paths);
  for (size_t path = 0; path < lines.size(); ++path) {
    const PathEnds& ends = snapshot.ends[path];
    text += fmt::format("  {}; {} to {}\n", lines[path], ends.local, ends.remote);
  }
  return text;
}

int Print(std::string_view command, const Outcome& outcome, const Snapshot* snapshot, bool json) {
  if (json) std::cout << FormatJson(command, outcome, snapshot);
  if (!json && outcome.status.ok() && snapshot != nullptr) {
    std::cout << FormatVerdict(outcome, *snapshot);
  }
  if (outcome.status.ok()) return cli::kExitSuccess;
  const int refused = cli::Refuse(outcome.status.error().message);
  return outcome.status.code() == Code::kInvalidArgument ? refused : cli::kExitFailure;
}

}  // namespace

std::string FormatJson(std::string_view command, const Outcome& outcome, const Snapshot* snapshot) {
  Json report;
  report["version"] = 1;
  report["command"] = command;
  report["passed"] = outcome.status.ok();
  if (!outcome.status.ok()) report["error"] = outcome.status.error().message;
  if (snapshot != nullptr) {
    report["device"] = snapshot->device;
    report["peer"] = snapshot->peer;
  }
  for (const Outcome::Fact& fact : outcome.facts) {
    std::visit([&](const auto& value) { report[fact.first] = value; }, fact.second);
  }
  report["metrics"] = MetricsOf(outcome.figures.value_or(Figures{}), outcome.checked);
  report["metrics"]["bytes_delivered"] =
      outcome.figures.value_or(Figures{}).bytes_delivered() + outcome.bytes_in_holes;
  for (const auto& [size, figures] : outcome.sizes) {
    report["sizes"].push_back({{"size", size}, {"metrics", MetricsOf(figures, outcome.checked)}});
  }
  if (snapshot != nullptr) {
    report["limit"] = LimitJson(VerdictOn(outcome, *snapshot));
    AddCounters(*snapshot, report);
  }
  // A file's name need not be UTF-8.
  return report.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

int Conclude(const Outcome& outcome, Monitor& monitor, bool json) {
  monitor.End(outcome.status.ok());
  return Print(monitor.command(), outcome, monitor.latest(), json);
}

int RefuseUsage(std::string_view command, std::string_view message, bool json) {
  return Print(command, {.status = Error{Code::kInvalidArgument, std::string(message)}}, nullptr,
               json);
}

}  // namespace mprud::tool
