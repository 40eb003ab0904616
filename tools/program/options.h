// What the commands take from their flags.

#ifndef MPRUD_TOOLS_PROGRAM_OPTIONS_H_
#define MPRUD_TOOLS_PROGRAM_OPTIONS_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/units.h"
#include "tools/program/session.h"

namespace mprud::tool {

struct CommonOptions {
  SessionOptions session;
  std::string host;  // Empty for the side that listens.
  bool json = false;
  std::string prometheus;  // A file, or empty.
};

// Of `copy --listen`.
struct ListenerOptions {
  bool stays = false;
  std::optional<bool> syncs;  // By default a file is synced, and a folder is not.
};

enum class PerfOp : uint8_t { kSend, kWrite, kWriteImm, kRead, kFetchAdd, kCompareSwap };

inline constexpr std::array<std::string_view, 6> kPerfOpNames = {
    "send", "write", "write-imm", "read", "fetch-add", "compare-swap"};

// What a perf client asks for. A server takes nothing beyond these limits.
struct PerfPlan {
  static constexpr uint64_t kLatencySize = 2;  // By default.
  static constexpr uint64_t kAtomicSize = 8;
  static constexpr uint64_t kMaxSize = uint64_t{1} << 30;
  static constexpr uint64_t kMaxIterations = 1'000'000'000'000;
  static constexpr uint64_t kMaxDepth = 65536;
  static constexpr Duration kMaxDuration = std::chrono::hours(24 * 365);

  bool writes() const { return op == PerfOp::kWrite || op == PerfOp::kWriteImm; }
  bool is_atomic() const { return op >= PerfOp::kFetchAdd; }

  // A read or an atomic is a round trip by itself, so the server's program takes no part in it.
  bool is_ping_pong() const { return latency && op < PerfOp::kRead; }

  bool latency = false;
  PerfOp op = PerfOp::kSend;
  uint64_t size = 65536;
  bool all_sizes = false;
  uint64_t iterations = 1000;
  Duration duration{};  // Of a round. If zero, `iterations` counts.
  bool endless = false;
  bool both_ways = false;
  uint64_t tx_depth = 128;
  uint64_t rx_depth = 512;
  bool verify = false;
  bool gigabits = false;
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_OPTIONS_H_
