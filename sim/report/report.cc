#include "sim/report/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <variant>

#include "sim/report/wording.h"
#include "sim/scenario/names.h"

namespace mprud::sim {
namespace {

constexpr const char* kMessagesFailed = "messages_failed";

bool Holds(const Expectation& expectation, std::optional<double> value) {
  if (!expectation.min && !expectation.max) return !value;
  return value && *value >= expectation.min.value_or(*value) &&
         *value <= expectation.max.value_or(*value);
}

Failure Missed(const Judgement& judgement) {
  const Expectation& expectation = judgement.expectation;
  std::string value = ShowNumber(judgement.value);
  // Rounding must not make a near miss look like a hit.
  if (judgement.value && Holds(expectation, std::stod(value))) {
    value = fmt::format("{}", *judgement.value);
  }
  return {expectation.metric, fmt::format("{} is {}, expected {}", expectation.metric, value,
                                          DescribeBounds(expectation))};
}

void AddUnfinishedFlows(Report& report) {
  for (size_t number = 0; number < report.outcome.flows.size(); ++number) {
    const FlowOutcome& flow = report.outcome.flows[number];
    if (flow.finished) continue;
    report.failures.push_back(
        {"limit",
         fmt::format("{} is unfinished at the limit of {}: {} of {} messages delivered and {} "
                     "failed, with {} sends and {} receives open",
                     ShowFlow(report.scenario.fabric, number, flow),
                     ShowTime(report.scenario.limit), flow.messages_delivered, flow.count,
                     flow.messages_failed, flow.sends_open, flow.receives_open)});
  }
}

std::string ShowJob(const JobSpec& job) {
  const auto* collective = std::get_if<Collective>(&job.work);
  return fmt::format("the {} of {} ranks",
                     collective != nullptr ? NameOf(collective->kind) : "training",
                     job.hosts.size());
}

void AddUnfinishedJobs(Report& report) {
  for (size_t number = 0; number < report.outcome.jobs.size(); ++number) {
    const JobOutcome& job = report.outcome.jobs[number];
    if (job.is_complete || !job.failure.empty()) continue;
    report.failures.push_back(
        {"limit", fmt::format("{} is unfinished at the limit of {}, after {} collectives",
                              ShowJob(report.scenario.jobs[number]),
                              ShowTime(report.scenario.limit), job.collectives.count)});
  }
}

// No transport is to blame for a failure in the switches, so that counts beside a baseline too.
void AddFailedJobs(Report& report) {
  for (size_t number = 0; number < report.outcome.jobs.size(); ++number) {
    const JobSpec& spec = report.scenario.jobs[number];
    const auto* collective = std::get_if<Collective>(&spec.work);
    const bool is_in_switches =
        collective != nullptr && collective->algorithm == Algorithm::kSwitch;
    const std::string& failure = report.outcome.jobs[number].failure;
    if (failure.empty() || (report.baseline() && !is_in_switches)) continue;
    report.failures.push_back({kMessagesFailed, fmt::format("{} {}", ShowJob(spec), failure)});
  }
}

void AddFailedFlows(Report& report) {
  // A job that fails takes all its flows with it.
  const bool has_failed_job = std::ranges::any_of(
      report.outcome.jobs, [](const JobOutcome& job) { return !job.failure.empty(); });
  const size_t flows =
      has_failed_job ? report.scenario.workload.size() : report.outcome.flows.size();
  for (size_t number = 0; number < flows; ++number) {
    const FlowOutcome& flow = report.outcome.flows[number];
    if (flow.messages_failed == 0) continue;
    report.failures.push_back(
        {kMessagesFailed,
         fmt::format("{} left messages unfinished: {} of {} failed because {}; {} must be 0 unless "
                     "`expect` names it",
                     ShowFlow(report.scenario.fabric, number, flow), flow.messages_failed,
                     flow.count,
                     flow.first_error == Code::kOk ? "a host's process ended for good"
                                                   : Describe(flow.first_error),
                     kMessagesFailed)});
  }
}

}  // namespace

Report Judge(Scenario scenario, Outcome outcome) {
  Report report{.scenario = std::move(scenario), .outcome = std::move(outcome)};
  report.metrics = ComputeMetrics(report.outcome);
  for (const Objection& objection : report.outcome.objections) {
    report.failures.push_back({std::string(Name(objection.rule)),
                               fmt::format("the {} checker objects at {}: {}", Name(objection.rule),
                                           ShowTime(objection.at), objection.text)});
  }
  if (report.outcome.reached_limit) {
    AddUnfinishedJobs(report);
    AddUnfinishedFlows(report);
  }

  const std::vector<Expectation>& expect = report.scenario.expect;
  if (std::ranges::find(expect, kMessagesFailed, &Expectation::metric) == expect.end()) {
    AddFailedJobs(report);
    if (!report.baseline()) AddFailedFlows(report);
  }
  for (const std::string& error : report.outcome.file_errors) {
    report.failures.push_back({"file", error});
  }
  if (report.baseline()) return report;
  for (const Expectation& expectation : expect) {
    const std::optional<double> value = ValueOf(report.metrics, expectation.metric);
    report.judgements.push_back({expectation, value, Holds(expectation, value)});
    if (!report.judgements.back().holds) {
      report.failures.push_back(Missed(report.judgements.back()));
    }
  }
  return report;
}

std::string DescribeBounds(const Expectation& expectation) {
  const auto& [metric, min, max] = expectation;
  if (min && max) {
    return min == max ? fmt::format("{}", *min) : fmt::format("from {} to {}", *min, *max);
  }
  if (min) return fmt::format("at least {}", *min);
  if (max) return fmt::format("at most {}", *max);
  return "null";
}

}  // namespace mprud::sim
