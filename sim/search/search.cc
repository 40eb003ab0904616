#include "sim/search/search.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <system_error>
#include <utility>

#include "sim/report/wording.h"
#include "sim/run/run.h"
#include "sim/scenario/writer.h"
#include "sim/search/draw.h"
#include "sim/search/isolate.h"
#include "sim/search/shrink.h"

namespace mprud::sim {
namespace {

constexpr uint32_t kShrinkTries = 400;
constexpr uint32_t kShrinkTriesForHang = 10;  // Each may take the whole time limit.
constexpr const char* kHang = "hang";

// A worker's answer: the counts, and after a failure two lines and perhaps a scenario.
std::string Encode(const Verdict& verdict) {
  std::string text(reinterpret_cast<const char*>(&verdict.rare), sizeof(verdict.rare));
  if (!verdict.failure) return text;
  return text + fmt::format("{}\n{}\n", verdict.failure->kind, ShowText(verdict.failure->text));
}

std::string TakeLine(std::string& text) {
  std::string line = text.substr(0, text.find('\n'));
  text.erase(0, line.size() + 1);
  return line;
}

// Leaves in the result's text whatever follows the failure.
Verdict Decode(JobResult& result) {
  Verdict verdict;
  if (result.end != JobResult::End::kReturned) {
    verdict.failure = {result.end == JobResult::End::kHung ? kHang : "crash",
                       "the simulator " + result.text};
    return verdict;
  }
  result.text.erase(0,
                    result.text.copy(reinterpret_cast<char*>(&verdict.rare), sizeof(verdict.rare)));
  if (!result.text.empty()) verdict.failure = {TakeLine(result.text), TakeLine(result.text)};
  return verdict;
}

Status PrepareFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) != 0) {
    error.assign(errno, std::generic_category());
  }
  if (!error) return {};
  return Error{Code::kInvalidArgument,
               fmt::format("cannot write to the folder '{}': {}; name one that you can write",
                           folder, error.message())};
}

Status Save(const std::string& folder, SeedFailure& failed) {
  failed.file = std::filesystem::path(folder) / fmt::format("seed-{}.yaml", failed.seed);
  std::ofstream file(failed.file);
  file << "# " << failed.failure.text << '\n' << failed.scenario;
  if (file.flush()) return {};
  return Error{Code::kExhausted, fmt::format("cannot write '{}': {}", failed.file,
                                             std::generic_category().message(errno))};
}

// Returns the answer for the smallest scenario that fails in the same way.
std::string ShrinkFailure(const SearchOptions& options, const SeedFailure& failed) {
  Failure latest = failed.failure;
  const auto still_fails = [&](const Scenario& candidate) {
    std::optional<Failure> failure;
    const Status ran = RunIsolated(
        0, 0, {.time_limit = options.time_limit},
        [&](uint64_t) { return Encode(options.trial(candidate)); },
        [&](uint64_t, JobResult result) { failure = Decode(result).failure; });
    if (!ran.ok() || !failure || failure->kind != latest.kind) return false;
    latest = *failure;
    return true;
  };
  const Scenario minimal = Shrink(DrawScenario(failed.seed), still_fails,
                                  latest.kind == kHang ? kShrinkTriesForHang : kShrinkTries);
  return Encode({latest}) + WriteScenario(minimal);
}

class Searcher {
 public:
  explicit Searcher(const SearchOptions& options)
      : options_(options),
        report_{.first_seed = options.first_seed, .last_seed = options.last_seed} {}

  Result<SearchReport> Run() && {
    const bool saves = !options_.folder.empty();
    Status status = saves ? PrepareFolder(options_.folder) : Status();
    if (status.ok()) status = TrySeeds();
    if (status.ok() && options_.shrink && !report_.failures.empty()) status = ShrinkFailures();
    for (SeedFailure& failed : report_.failures) {
      if (status.ok() && saves) status = Save(options_.folder, failed);
    }
    if (!status.ok()) return status.error();
    return std::move(report_);
  }

 private:
  Status TrySeeds() {
    Status status = RunIsolated(
        options_.first_seed, options_.last_seed, {options_.workers, options_.time_limit},
        [&](uint64_t seed) { return Encode(options_.trial(DrawScenario(seed))); },
        [&](uint64_t seed, JobResult result) { Count(seed, Decode(result)); });
    std::ranges::sort(report_.failures, {}, &SeedFailure::seed);
    return status;
  }

  void Count(uint64_t seed, const Verdict& verdict) {
    ++report_.runs;
    report_.rare += verdict.rare;
    for (size_t path = 0; path < kRarePaths.size(); ++path) {
      report_.rare_runs[path] += verdict.rare[path] > 0 ? 1 : 0;
    }
    if (verdict.failure) {
      report_.failures.push_back({seed, *verdict.failure, WriteScenario(DrawScenario(seed))});
    }
    ShowProgress();
  }

  Status ShrinkFailures() {
    return RunIsolated(
        0, report_.failures.size() - 1, {.workers = options_.workers},
        [&](uint64_t index) { return ShrinkFailure(options_, report_.failures[index]); },
        [&](uint64_t index, JobResult result) {
          if (result.end == JobResult::End::kReturned) {
            report_.failures[index].failure = *Decode(result).failure;
            report_.failures[index].scenario = std::move(result.text);
            report_.failures[index].shrunk = true;
          }
          ++shrunk_;
          ShowProgress();
        });
  }

  void ShowProgress() const {
    if (options_.on_progress) {
      options_.on_progress({report_.runs, report_.failures.size(), shrunk_});
    }
  }

  const SearchOptions& options_;
  SearchReport report_;
  uint64_t shrunk_ = 0;
};

}  // namespace

Verdict TryScenario(const Scenario& scenario) {
  Result<Outcome> outcome = RunScenario(scenario);
  if (!outcome.ok()) return {Failure{"set-up", outcome.error().message}};
  const Report report = Judge(scenario, *std::move(outcome));
  Verdict verdict{.rare = report.outcome.rare};
  if (!report.passed()) verdict.failure = report.failures.front();
  return verdict;
}

Result<SearchReport> Search(const SearchOptions& options) { return Searcher(options).Run(); }

}  // namespace mprud::sim
