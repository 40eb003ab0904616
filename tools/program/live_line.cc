#include "tools/program/live_line.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace mprud::tool {
namespace {

constexpr size_t kBarWidth = 12;
constexpr size_t kMostPathsShown = 8;

struct Scale {
  double factor;
  std::string_view prefix;
};

Scale ScaleOf(double value) {
  constexpr auto kScales = std::to_array<Scale>({{1e12, "T"}, {1e9, "G"}, {1e6, "M"}, {1e3, "k"}});
  for (const Scale& scale : kScales) {
    if (value >= scale.factor * 0.9995) return scale;
  }
  return {1, ""};
}

std::string Digits(double value) {
  return fmt::format("{:.{}f}", value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}

uint64_t Moved(const Snapshot& snapshot) {
  return snapshot.connection.Of("bytes_sent") + snapshot.connection.Of("bytes_received");
}

std::string Bar(uint64_t done, uint64_t total) {
  const double share = done >= total ? 1 : static_cast<double>(done) / static_cast<double>(total);
  const auto filled = static_cast<size_t>(share * kBarWidth);
  return fmt::format("[{}{}] {:3}%", std::string(filled, '#'), std::string(kBarWidth - filled, '.'),
                     static_cast<int>(share * 100));
}

}  // namespace

std::string Rounded(double value, std::string_view unit) {
  const Scale scale = ScaleOf(value);
  if (scale.prefix.empty()) return fmt::format("{:.0f} {}", value, unit);
  return fmt::format("{} {}{}", Digits(value / scale.factor), scale.prefix, unit);
}

std::string FormatLiveLine(const Snapshot& before, const Snapshot& now, Duration elapsed,
                           std::optional<uint64_t> total_bytes) {
  const auto rate = [elapsed](uint64_t bytes) {
    return static_cast<double>(bytes) * 8e9 / Nanoseconds(elapsed);
  };
  std::string line = total_bytes ? Bar(Moved(now), *total_bytes) + " " : "";
  line += fmt::format("{} {}  paths:", Rounded(static_cast<double>(Moved(now)), "B"),
                      Rounded(rate(Moved(now) - Moved(before)), "b/s"));

  if (now.paths.size() > kMostPathsShown) {
    const size_t down = std::ranges::count(now.paths, 0U, &mprud_path::up);
    return line + fmt::format(" {} up, {} down", now.paths.size() - down, down);
  }
  // A side that only receives still sends a few notes.
  const bool sends = now.connection.Of("bytes_sent") * 16 >= now.connection.Of("bytes_received");
  for (size_t path = 0; path < now.paths.size(); ++path) {
    const mprud_path& counters = now.paths[path];
    line += counters.up != 0 ? " up" : " down";
    if (counters.up == 0 || !sends || path >= before.paths.size()) continue;
    const double bits = rate(counters.bytes_sent - before.paths[path].bytes_sent);
    const Scale scale = ScaleOf(bits);
    line += fmt::format(":{}{}", Digits(bits / scale.factor), scale.prefix);
  }
  return line;
}

}  // namespace mprud::tool
