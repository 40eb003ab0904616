// Finds the largest datagram that crosses one path, and then samples its loss and round trip.
//
// The peer answers each ping with an empty datagram. A round is a ladder of sizes above the
// largest that has crossed, and then a ping of the least size. A size counts as too large only
// when that small ping has been answered in many rounds and it has not, so loss does not pass for
// a limit. The ladder's steps double, so each round at least halves what is left to search.

#ifndef MPRUD_TOOLS_SETUP_PATH_PROBE_H_
#define MPRUD_TOOLS_SETUP_PATH_PROBE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/units.h"

namespace mprud::setup {

struct Ping {
  uint16_t round = 0;
  uint32_t size = 0;
};

struct ProbeGoal {
  uint32_t most = 0;           // The size to try first, and never to pass.
  bool powers_of_two = false;  // As RDMA's MTUs are.
  uint32_t samples = 0;
};

struct ProbeResult {
  uint32_t tried = 0;
  uint32_t largest = 0;                // Zero for a dead path.
  uint32_t samples = 0;                // Of the largest size.
  uint32_t lost = 0;                   // Samples, or their answers.
  std::optional<Duration> round_trip;  // The median.
};

class PathProbe {
 public:
  PathProbe(const ProbeGoal& goal, Time now);

  // The pings that are due. If the path has not answered by `dead_at`, it is dead.
  std::vector<Ping> Poll(Time now, Time dead_at);
  void OnAnswer(const Ping& ping, Time now);

  bool done() const { return stage_ == Stage::kDone; }
  ProbeResult result() const;

 private:
  enum class Stage : uint8_t { kSearching, kSampling, kDone };

  struct Round {
    Time sent;
    uint32_t largest_then;
    bool is_sample;
    bool answered = false;
  };

  void Advance(Time now, Time dead_at);
  std::vector<uint32_t> Ladder() const;

  ProbeGoal goal_;
  Stage stage_ = Stage::kSearching;
  std::vector<Round> rounds_;
  std::vector<Duration> round_trips_;
  Time next_round_;
  Time heard_;
  uint32_t largest_ = 0;
  uint32_t fruitless_rounds_ = 0;
  uint32_t silent_rounds_ = 0;
  uint32_t samples_sent_ = 0;
  uint32_t samples_answered_ = 0;
};

}  // namespace mprud::setup

#endif  // MPRUD_TOOLS_SETUP_PATH_PROBE_H_
