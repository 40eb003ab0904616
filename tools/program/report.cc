#include "tools/program/report.h"

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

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

int Print(std::string_view command, const Outcome& outcome, const Snapshot* snapshot, bool json) {
  if (json) std::cout << FormatJson(command, outcome, snapshot);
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
  if (snapshot != nullptr) AddCounters(*snapshot, report);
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
