// One round of `perf`, which makes one row of its table. Both sides run the same steps:
//
//   post receives, say kReady, and wait for the peer's
//   send data, if this side has any, and once all is delivered say kEnd
//   on the peer's kEnd post no more receives, and say kResult with this side's figures
//   if a round follows, use up the peer's receives with blanks, since they may be too small for it

#ifndef MPRUD_TOOLS_PROGRAM_PERF_ROUND_H_
#define MPRUD_TOOLS_PROGRAM_PERF_ROUND_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "core/base/units.h"
#include "sim/measure/latencies.h"
#include "tools/program/channel.h"
#include "tools/program/options.h"
#include "tools/program/perf_memory.h"
#include "tools/program/perf_side.h"
#include "tools/program/perf_traffic.h"

namespace mprud::tool {

class PerfRound {
 public:
  PerfRound(Channel& channel, const PerfSide& side, uint32_t round, uint64_t size, bool is_last);

  // Returns the figures of both sides, or if the channel has failed, of this one.
  Figures Run();

  // Each is so if either side asked for it.
  bool verified() const { return traffic_->verified(); }
  bool is_last() const { return is_last_; }

  // For the channel.
  void OnData(std::span<std::byte> bytes);
  void OnNote(const Note& note);
  void OnOneSided(const mprud_event& event);

 private:
  void Advance();
  void SendData();
  bool HasMoreToSend() const;
  void SayResult();
  void PostReceives();
  void TrackPeak();
  void TimeAnswer();
  double LatencyOf(Duration round_trip) const;
  void UseUpReceives();
  Figures Measure() const;

  Channel& channel_;
  const PerfSide& side_;
  const PerfPlan& plan_;
  const uint64_t size_;
  const std::unique_ptr<Traffic> traffic_;
  BufferRing receives_;
  bool is_last_;

  bool peer_ready_ = false;
  bool peer_ended_ = false;
  bool stopping_ = false;
  bool ended_ = false;
  std::optional<Figures> own_;  // Once kResult is said.
  std::optional<Note> peer_result_;

  std::optional<Time> start_;
  Time wake_ = kNever;
  uint64_t bytes_sent_ = 0;  // Without those of notes.

  uint64_t confirmed_ = 0;
  Time peak_start_;
  uint64_t peak_start_messages_ = 0;
  double peak_ = 0;

  Time ping_time_;
  Time pong_time_;
  Latencies round_trips_;
  LatencyFigures latency_;  // Without the percentiles.
  double squares_ = 0;      // Of the distances from the mean.
};

}  // namespace mprud::tool

#endif  // MPRUD_TOOLS_PROGRAM_PERF_ROUND_H_
