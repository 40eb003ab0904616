#include "frontends/watch/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <string_view>

namespace mprud::watch {
namespace {

constexpr double kWorthMention = 20;                               // Percent.
constexpr double kSteadyLoss = 2;                                  // Percent.
constexpr size_t kMostNamed = 4;                                   // Paths.
constexpr uint64_t kEnoughToCompare = 64;                          // Datagrams on the mean path.
constexpr Sent kEnoughToJudge{.messages = 32, .bytes = 32 << 10};  // Either will do.
constexpr Duration kPlainWait = std::chrono::milliseconds(10);

struct Wording {
  std::string_view subject;
  std::string_view cause;
};

constexpr std::array<Wording, kLimitNames.size()> kWordings{{
    {"the sender's program"},
    {"the receiver's program"},
    {"the congestion window", "the network is full, or is shared with other senders"},
    {"grants", "messages waited for the receiver to post slots"},
    {"loss", "datagrams had to be sent again"},
    {"a slow path", "some are down or much slower than the rest"},
    {"the sender's CPU", "the thread that polls never ran out of work"},
    {"the receiver's CPU", "the thread that polls there never ran out of work"},
    {"the link", "the sender's own ports were full"},
}};

const Wording& WordingOf(Limit limit) { return kWordings[static_cast<size_t>(limit)]; }

double Percent(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
}

uint64_t Sum(std::span<const PathCounters> paths, uint64_t PathCounters::*count) {
  uint64_t sum = 0;
  for (const PathCounters& path : paths) sum += path.*count;
  return sum;
}

// Beside the mean of the others that were used. One that never was may only be standing by.
bool CarriedLittle(const PathCounters& path, std::span<const PathCounters> paths) {
  const uint64_t used = std::ranges::count_if(paths, &PathCounters::bytes_sent);
  const uint64_t others = Sum(paths, &PathCounters::bytes_sent) - path.bytes_sent;
  return path.bytes_sent > 0 &&
         Sum(paths, &PathCounters::datagrams_sent) >= kEnoughToCompare * used &&
         3 * path.bytes_sent * (used - 1) < others;
}

// Empty if none stands out any more.
std::string NameSlowPaths(std::span<const PathCounters> paths) {
  // A path with no load meets no queue, so its round trip is no standard for the others.
  Duration quickest = Duration::max();
  for (const PathCounters& path : paths) {
    const bool is_loaded = path.up && path.bytes_sent > 0 && !CarriedLittle(path, paths);
    if (is_loaded) quickest = std::min(quickest, path.round_trip);
  }
  std::vector<size_t> slow;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!paths[i].up || CarriedLittle(paths[i], paths) || paths[i].round_trip / 4 > quickest) {
      slow.push_back(i);
    }
  }
  if (slow.empty()) return "";
  if (slow.size() == 1) return fmt::format("path {} is down or much slower than the rest", slow[0]);
  if (slow.size() > kMostNamed) {
    return fmt::format("{} of {} paths are down or much slower than the rest", slow.size(),
                       paths.size());
  }
  return fmt::format("paths {} and {} are down or much slower than the rest",
                     fmt::join(slow.begin(), slow.end() - 1, ", "), slow.back());
}

std::string CauseOf(Limit limit, std::span<const PathCounters> paths,
                    const ProgramCauses& programs) {
  if (limit == Limit::kSender) return std::string(programs.sender);
  if (limit == Limit::kReceiver) return std::string(programs.receiver);
  if (limit == Limit::kSlowPath) {
    if (std::string named = NameSlowPaths(paths); !named.empty()) return named;
  }
  const uint64_t lost = Sum(paths, &PathCounters::datagrams_lost);
  if (limit == Limit::kLoss && lost > 0) {
    const double share = Percent(lost, Sum(paths, &PathCounters::datagrams_sent));
    return fmt::format(
        "{:.1f}% of the datagrams had to be sent again{}", share,
        share < kSteadyLoss ? "; they were lost in bursts, or while every path was down" : "");
  }
  return std::string(WordingOf(limit).cause);
}

}  // namespace

std::string Roughly(Duration time) {
  const double ns = Nanoseconds(time);
  if (ns < 999.5e3) return fmt::format("{:.3g} us", ns / 1e3);
  if (ns < 999.5e6) return fmt::format("{:.3g} ms", ns / 1e6);
  return fmt::format("{:.1f} s", ns / 1e9);
}

Sent SentBy(const ConnectionCounters& counters, std::span<const PathCounters> paths) {
  return {counters.messages_sent,
          std::max(counters.bytes_sent, Sum(paths, &PathCounters::bytes_sent))};
}

std::optional<Limit> MainLimit(const LimitTimes& times, Sent sent) {
  if (times.total() == 0) return std::nullopt;
  const Limit main = times.longest();
  if (sent.messages >= kEnoughToJudge.messages || sent.bytes >= kEnoughToJudge.bytes) return main;
  // A few bytes fill no link and no processor, but they can wait for a program or a repair.
  const bool is_wait = main == Limit::kSender || main == Limit::kReceiver || main == Limit::kLoss;
  if (is_wait && Duration(times[main]) >= kPlainWait) return main;
  return std::nullopt;
}

std::string ExplainLimits(const LimitTimes& times, Sent sent, std::span<const PathCounters> paths,
                          const ProgramCauses& programs) {
  if (!MainLimit(times, sent)) return "Too little has been sent to name a limit.";
  const uint64_t total = times.total();
  const Limit main = times.longest();
  std::string sentence = fmt::format("Limited by {} for {:.0f}% of {}: {}", WordingOf(main).subject,
                                     Percent(times[main], total), Roughly(Duration(total)),
                                     CauseOf(main, paths, programs));
  LimitTimes others = times;
  others[main] = 0;
  const Limit next = others.longest();
  if (const double share = Percent(others[next], total); share >= kWorthMention) {
    sentence += fmt::format("; then by {} for {:.0f}%", WordingOf(next).subject, share);
  }
  return sentence + ".";
}

std::string Explain(const ConnectionCounters& counters, std::span<const PathCounters> paths) {
  if (!MostlyReceives(counters.bytes_sent, counters.bytes_received)) {
    return ExplainLimits(counters.limited, SentBy(counters, paths), paths);
  }
  return "This side has mostly received, so the peer's account names the limit.";
}

std::vector<std::string> DescribePaths(std::span<const PathCounters> paths) {
  const uint64_t bytes = Sum(paths, &PathCounters::bytes_sent);
  std::vector<std::string> lines;
  for (const PathCounters& path : paths) {
    std::string line = fmt::format("path {}: {:.1f}% of the bytes, round trip {}, ", lines.size(),
                                   Percent(path.bytes_sent, bytes), Roughly(path.round_trip));
    line += path.datagrams_lost == 0
                ? "none lost"
                : fmt::format("{:.2f}% lost", Percent(path.datagrams_lost, path.datagrams_sent));
    if (path.ecn_marks > 0) line += fmt::format(", {} ECN marks", path.ecn_marks);
    if (!path.up) {
      line += " (down)";
    } else if (path.failures > 0) {
      line += path.failures == 1 ? " (was down once)"
                                 : fmt::format(" (was down {} times)", path.failures);
    }
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace mprud::watch
