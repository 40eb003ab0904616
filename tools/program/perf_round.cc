#include "tools/program/perf_round.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "backends/os/clock.h"
#include "tools/program/interrupt.h"

namespace mprud::tool {
namespace {

// Completions come in bursts, so a shorter stretch would show a rate that no link has.
constexpr std::chrono::milliseconds kPeakInterval(100);

// Making more of the pattern in one turn would leave the paths idle.
constexpr uint64_t kPatternBytesPerTurn = uint64_t{512} << 10;

}  // namespace

PerfRound::PerfRound(Channel& channel, const PerfSide& side, uint32_t round, uint64_t size,
                     bool is_last)
    : channel_(channel),
      side_(side),
      plan_(side.plan),
      size_(size),
      traffic_(Traffic::For(channel, side, round, size)),
      receives_(side.receive_area, side.ReceiveSize(size),
                std::min(plan_.rx_depth, traffic_->most_receives())),
      is_last_(is_last) {}

Figures PerfRound::Run() {
  channel_.ResetFigures();
  PostReceives();
  channel_.Tell(traffic_->Ready());
  while (channel_.ok() && !(own_ && peer_result_)) {
    channel_.Turn(wake_, *this);
    if (channel_.ok()) Advance();
  }
  if (!own_ || !peer_result_) return Measure();
  if (is_last_) {
    channel_.Succeed();
  } else {
    UseUpReceives();
  }
  return Beside(*own_, peer_result_->figures);
}

void PerfRound::Advance() {
  wake_ = kNever;
  if (plan_.latency && peer_ready_) {
    traffic_->Watch();
    if (side_.is_client) TimeAnswer();
  }
  // With nothing else under way, the figures are those of the data alone.
  if (!start_ && peer_ready_ && (channel_.sends_open() == 0 || channel_.data_received() > 0)) {
    start_ = peak_start_ = os::Now();
  }
  if (plan_.endless && !ended_ && !stopping_ && Interrupted()) {
    stopping_ = true;
    channel_.Tell({.kind = Note::Kind::kStop});
  }
  if (start_ && !ended_) SendData();
  if (!peer_ended_) PostReceives();
  if (ended_ && peer_ended_ && !own_) SayResult();
}

void PerfRound::SayResult() {
  if (plan_.op == PerfOp::kRead) {
    if (channel_.sends_open() > 0) return;
    bytes_sent_ = side_.receives() ? channel_.TakeBytesAnswered() : 0;
  }
  own_ = Measure();
  is_last_ |= plan_.endless && (stopping_ || Interrupted());
  channel_.Tell({.kind = Note::Kind::kResult,
                 .is_last = is_last_,
                 .receives = channel_.receives(),
                 .figures = *own_});
}

void PerfRound::SendData() {
  TrackPeak();
  uint64_t pattern_bytes = 0;
  while (HasMoreToSend() && traffic_->HasRoom()) {
    // In a ping-pong the client is at most one ahead, and the server never.
    const uint64_t due = channel_.data_received() + (side_.is_client ? 1 : 0);
    if (plan_.is_ping_pong() && channel_.data_sent() >= due) return;
    if (pattern_bytes >= kPatternBytesPerTurn) {
      wake_ = kAtOnce;
      return;
    }
    traffic_->Stage();
    if (plan_.latency && side_.is_client) ping_time_ = os::Now();
    traffic_->Post();
    if (verified()) pattern_bytes += size_;
  }
  const bool awaits_pong = plan_.is_ping_pong() && channel_.data_received() < channel_.data_sent();
  if (HasMoreToSend() || awaits_pong || channel_.data_confirmed() < channel_.data_sent()) return;
  // A side with no data of its own can still say kStop, as long as it has not said kEnd.
  if (!side_.sends() && !peer_ended_) return;
  ended_ = true;
  const Figures figures = channel_.figures();
  if (!plan_.is_atomic()) bytes_sent_ = figures.bytes_sent;
  channel_.Tell({.kind = Note::Kind::kEnd, .figures = figures});
}

bool PerfRound::HasMoreToSend() const {
  if (!side_.sends() || stopping_) return false;
  if (plan_.latency && !side_.is_client) return !peer_ended_;
  if (plan_.duration == Duration::zero()) return channel_.data_sent() < plan_.iterations;
  return channel_.data_sent() == 0 || channel_.now() < *start_ + plan_.duration;
}

void PerfRound::PostReceives() {
  while (channel_.receives_open() < receives_.depth()) {
    channel_.Receive(receives_.Next(), side_.region);
  }
}

void PerfRound::OnData(std::span<std::byte> bytes) {
  if (peer_result_ && bytes.empty()) return;  // A blank.
  if (!side_.receives() || !peer_ready_ || peer_ended_ || !traffic_->OnMessage(bytes)) {
    channel_.FailOnNonsense();
  }
}

void PerfRound::OnOneSided(const mprud_event& event) {
  if (!traffic_->OnEvent(event)) channel_.FailOnNonsense();
}

void PerfRound::OnNote(const Note& note) {
  if (note.kind == Note::Kind::kReady && !peer_ready_) {
    peer_ready_ = true;
    if (!traffic_->OnPeerReady(note)) channel_.FailOnNonsense();
  } else if (note.kind == Note::Kind::kStop && plan_.endless && !peer_ended_) {
    stopping_ = true;
  } else if (note.kind == Note::Kind::kEnd && peer_ready_ && !peer_ended_) {
    peer_ended_ = true;
    traffic_->OnPeerEnd(note.figures);
    if (channel_.receives_open() == 0) channel_.ReceiveNote();
  } else if (note.kind == Note::Kind::kResult && peer_ended_ && !peer_result_) {
    peer_result_ = note;
    is_last_ |= note.is_last != 0;
  } else {
    channel_.FailOnNonsense();
  }
}

void PerfRound::TrackPeak() {
  // A stretch ends with a completion, or it would cut a message in two.
  if (std::exchange(confirmed_, channel_.data_confirmed()) == channel_.data_confirmed()) return;
  const Duration elapsed = channel_.now() - peak_start_;
  if (elapsed < kPeakInterval) return;
  const uint64_t messages = confirmed_ - peak_start_messages_;
  peak_ = std::max(peak_, static_cast<double>(messages * size_) * 1e9 / Nanoseconds(elapsed));
  peak_start_ = channel_.now();
  peak_start_messages_ = confirmed_;
}

double PerfRound::LatencyOf(Duration round_trip) const {
  return Nanoseconds(round_trip) / (plan_.is_ping_pong() ? 2e3 : 1e3);
}

void PerfRound::TimeAnswer() {
  const uint64_t answers =
      plan_.is_ping_pong() ? channel_.data_received() : channel_.data_confirmed();
  if (latency_.samples >= std::min(answers, channel_.data_sent())) return;
  pong_time_ = channel_.now();
  const Duration round_trip = pong_time_ - ping_time_;
  round_trips_.Add(round_trip);
  const double sample = LatencyOf(round_trip);
  latency_.min = latency_.samples == 0 ? sample : std::min(latency_.min, sample);
  latency_.max = std::max(latency_.max, sample);
  const double distance = sample - latency_.mean;
  latency_.mean += distance / static_cast<double>(++latency_.samples);
  squares_ += distance * (sample - latency_.mean);
}

void PerfRound::UseUpReceives() {
  const uint64_t wanted = peer_result_->receives;
  while (channel_.ok() && (channel_.sends() < wanted || channel_.receives_open() > 0)) {
    while (channel_.sends() < wanted && channel_.sends_open() < plan_.tx_depth) {
      channel_.SendBlank();
    }
    channel_.Turn(kNever, *this);
  }
}

Figures PerfRound::Measure() const {
  Figures figures = channel_.figures();
  if (ended_) figures.bytes_sent = bytes_sent_;
  figures.bytes_wrong = traffic_->bytes_wrong();
  figures.peak_bytes_per_second = std::max(peak_, figures.PerSecond(figures.bytes_confirmed));
  if (plan_.latency) figures.duration = {};
  if (latency_.samples == 0) return figures;
  figures.duration = pong_time_ - *start_;
  figures.latency = latency_;
  figures.latency.deviation = std::sqrt(squares_ / static_cast<double>(latency_.samples));
  figures.latency.p50 = LatencyOf(*round_trips_.Percentile(50));
  figures.latency.p99 = LatencyOf(*round_trips_.Percentile(99));
  figures.latency.p999 = LatencyOf(*round_trips_.Permille(999));
  return figures;
}

}  // namespace mprud::tool
