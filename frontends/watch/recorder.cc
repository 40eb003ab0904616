#include "frontends/watch/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>

#include "backends/os/interfaces.h"
#include "frontends/watch/explain.h"

namespace mprud::watch {
namespace {

constexpr Duration kTraceInterval = std::chrono::microseconds(250);
constexpr Duration kLogInterval = std::chrono::milliseconds(100);
constexpr size_t kMostPathTracks = 16;

std::string TimeOfDay() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm utc{};
  gmtime_r(&now.tv_sec, &utc);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", utc.tm_year + 1900, utc.tm_mon + 1,
                     utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, now.tv_nsec / 1000);
}

std::string IpAddressOf(const Contact& contact) { return os::FormatGid(contact.address.gid); }

std::string_view NameOf(Event::Kind kind) {
  switch (kind) {
    case Event::Kind::kConnectRequest:
      return "requested";
    case Event::Kind::kConnected:
      return "connected";
    case Event::Kind::kClosed:
      return "closed";
    case Event::Kind::kSent:
      return "sent";
    case Event::Kind::kReceived:
      return "received";
    case Event::Kind::kWritten:
      return "written";
    case Event::Kind::kNotified:
      return "notified";
    case Event::Kind::kRead:
      return "read";
    case Event::Kind::kAtomic:
      return "atomic";
  }
  return "";
}

}  // namespace

Result<Outputs> Outputs::Read() {
  const Result<Level> level = ReadLogLevel();
  if (!level.ok()) return level.error();
  const Result<TraceFile*> trace = TraceFile::OfVariable();
  if (!trace.ok()) return trace.error();
  return Outputs{*level, *trace};
}

Recorder::Recorder(const Outputs& outputs, const Subject& subject)
    : level_(outputs.level),
      name_(subject.name),
      origin_(subject.origin),
      name_peer_(subject.name_peer ? subject.name_peer : IpAddressOf),
      timeline_(outputs.trace, subject.number, subject.title) {}

Recorder::~Recorder() { Flush(); }

Duration Recorder::interval() const { return timeline_.is_on() ? kTraceInterval : kLogInterval; }

Duration Recorder::Elapsed(Time now) const {
  return origin_ != nullptr ? now - std::min(now, *origin_) : now.time_since_epoch();
}

void Recorder::Log(Level level, std::string_view text, Time now) const {
  if (level > level_) return;
  WriteLogLine(
      level,
      origin_ != nullptr ? fmt::format("{:.3f}us", Nanoseconds(Elapsed(now)) / 1e3) : TimeOfDay(),
      name_, text);
}

void Recorder::Flush() {
  for (auto& [index, watched] : watched_) EndSpan(watched);
  timeline_.Flush();
}

void Recorder::Tell(Level level, const Watched& watched, std::string_view what,
                    std::string_view detail, Time now) {
  Log(level, fmt::format("{}: {}{}{}", watched.name, what, detail.empty() ? "" : ": ", detail),
      now);
  if (!timeline_.is_on()) return;
  timeline_.AddInstant(Timeline::EventsOf(watched.info.id.index), what, Elapsed(now),
                       detail.empty() ? "" : R"("detail":)" + JsonString(detail));
}

void Recorder::OnLook(ConnectionId id, const ConnectionInfo& info, Time now) {
  Watched& watched = watched_[id.index];
  if (watched.info.id != id) {
    const std::string peer = info.peer.empty() ? "a peer" : name_peer_(info.peer.front());
    watched = {fmt::format("connection {} with {}", id.index, peer), {.id = id}, now};
    if (timeline_.is_on()) {
      timeline_.NameTrack(Timeline::EventsOf(id.index), watched.name);
      timeline_.NameTrack(Timeline::LimitsOf(id.index),
                          fmt::format("connection {} is limited by", id.index));
    }
  }
  NoteLimit(watched, info.counters.limited.Since(watched.info.counters.limited), now);
  NotePaths(watched, info, now);
  if (timeline_.is_on() && !info.paths.empty() && now > watched.looked_at) {
    Sample(watched, info, now);
  }
  watched.info = info;
  watched.looked_at = now;
}

void Recorder::NoteLimit(Watched& watched, const LimitTimes& added, Time now) {
  if (added.total() == 0) return;
  if (watched.limit != added.longest()) {
    EndSpan(watched);
    if (!watched.limit) watched.from = Elapsed(now - Duration(added.total()));
    watched.limit = added.longest();
    Log(Level::kDebug,
        fmt::format("{}: now limited by {}", watched.name, mprud::NameOf(added.longest())), now);
  }
  watched.until = Elapsed(now);
}

void Recorder::EndSpan(Watched& watched) {
  if (!timeline_.is_on() || !watched.limit || watched.until <= watched.from) return;
  timeline_.AddSpan(Timeline::LimitsOf(watched.info.id.index), mprud::NameOf(*watched.limit),
                    watched.from, watched.until);
  watched.from = watched.until;
}

void Recorder::NotePaths(const Watched& watched, const ConnectionInfo& info, Time now) {
  for (size_t path = 0; path < info.paths.size(); ++path) {
    const bool was_up = path >= watched.info.paths.size() || watched.info.paths[path].up;
    const bool is_up = info.paths[path].up;
    if (is_up == was_up) continue;
    Tell(is_up ? Level::kInfo : Level::kWarning, watched,
         fmt::format("path {} is {}", path, is_up ? "back" : "down"), "", now);
  }
}

// A rate is that of the time since the last look, so it is drawn from there.
void Recorder::Sample(const Watched& watched, const ConnectionInfo& info, Time now) {
  const double elapsed_ns = Nanoseconds(now - watched.looked_at);
  double all_gbps = 0;
  uint64_t window = 0;
  std::string rates;
  for (size_t path = 0; path < info.paths.size(); ++path) {
    const uint64_t bytes = info.paths[path].bytes_sent;
    const uint64_t before =
        path < watched.info.paths.size() ? watched.info.paths[path].bytes_sent : 0;
    const double gbps = 8 * static_cast<double>(bytes - std::min(bytes, before)) / elapsed_ns;
    all_gbps += gbps;
    window += info.paths[path].window_bytes;
    if (info.paths.size() > kMostPathTracks) continue;
    rates += fmt::format(R"(,"path {} Gb/s":{:.4g})", path, gbps);
  }
  const std::string name = fmt::format("connection {}", info.id.index);
  timeline_.AddCounter(name, Elapsed(watched.looked_at),
                       fmt::format(R"("Gb/s":{:.4g}{})", all_gbps, rates));
  timeline_.AddCounter(
      name, Elapsed(now),
      fmt::format(R"("window bytes":{},"posted bytes":{},"round trip ns":{},"retransmissions":{})",
                  window, info.posted_bytes, info.counters.round_trip_ns,
                  info.counters.retransmissions));
}

void Recorder::OnEvent(const Event& event, Time now) {
  if (event.ends_operation()) {
    if (!timeline_.is_on()) return;
    std::string members = fmt::format(R"("bytes":{})", event.size);
    if (event.code != Code::kOk) members += R"(,"error":)" + JsonString(Describe(event.code));
    return timeline_.AddInstant(Timeline::EventsOf(event.connection.index), NameOf(event.kind),
                                Elapsed(now), members);
  }
  Watched& watched = watched_[event.connection.index];
  if (event.kind == Event::Kind::kConnectRequest) {
    Tell(Level::kDebug, watched, NameOf(event.kind), "", now);
  } else if (event.kind == Event::Kind::kConnected) {
    watched.has_opened = true;
    Tell(Level::kInfo, watched, NameOf(event.kind),
         fmt::format("{} paths, MTU {}", watched.info.paths.size(), watched.info.counters.mtu),
         now);
  } else {
    OnClosed(watched, event.code, now);
    watched_.erase(event.connection.index);
  }
}

void Recorder::OnClosed(Watched& watched, Code code, Time now) {
  EndSpan(watched);
  // A rejection is an answer, and the verbs library asks for several. Most programs end with no
  // close, and their peers see a reset.
  const bool is_rejected = code == Code::kRejected;
  const bool is_left = code == Code::kPeerReset && watched.info.posted_bytes == 0;
  const bool has_failed = code != Code::kOk && code != Code::kCancelled && !is_rejected && !is_left;
  if (has_failed) Tell(Level::kError, watched, "failed", Describe(code), now);
  if (!watched.has_opened) {
    if (!has_failed) Tell(Level::kInfo, watched, is_rejected ? "rejected" : "given up", "", now);
    return;
  }
  TellAccount(watched, is_left ? "closed by the peer" : "closed", now);
}

void Recorder::SumUp(const ConnectionInfo& info, Time now) {
  OnLook(info.id, info, now);
  TellAccount(watched_[info.id.index], "still open", now);
}

void Recorder::TellAccount(const Watched& watched, std::string_view what, Time now) {
  const ConnectionCounters& counters = watched.info.counters;
  Tell(Level::kInfo, watched, what,
       fmt::format("{} bytes sent and {} received. {}", counters.bytes_sent,
                   counters.bytes_received, Explain(counters, watched.info.paths)),
       now);
  if (level_ < Level::kDebug) return;
  for (const std::string& line : DescribePaths(watched.info.paths)) {
    Log(Level::kDebug, fmt::format("{}: {}", watched.name, line), now);
  }
}

// Under loss there is one in most turns, so they are counted over an interval.
void Recorder::OnTurn(const RarePathCounts& rare, Time now) {
  if (!timeline_.is_on() && level_ < Level::kDebug) return;
  if (now < rare_noted_at_ + interval() / 16) return;
  rare_noted_at_ = now;
  for (size_t i = 0; i < kRarePaths.size(); ++i) {
    if (rare[i] <= rare_[i]) continue;
    const uint64_t times = rare[i] - rare_[i];
    Log(Level::kDebug, fmt::format("{} x{}", kRarePaths[i], times), now);
    if (!timeline_.is_on()) continue;
    timeline_.AddInstant(Timeline::kEndpoint, kRarePaths[i], Elapsed(now),
                         fmt::format(R"("times":{})", times));
  }
  rare_ = rare;
}

}  // namespace mprud::watch
