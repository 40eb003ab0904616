#include "tools/program/counters.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "frontends/watch/exposition.h"

namespace mprud::tool {
namespace {

using watch::Label;

constexpr Reading::Kind kGauge = Reading::Kind::kGauge;

constexpr auto kCounts = std::to_array<std::pair<const char*, const char*>>({
    {"messages_sent", "Sends and one-sided operations that the peer carried out."},
    {"bytes_sent", "Bytes of sends, writes, and answers to reads."},
    {"retransmissions", "Datagrams sent again."},
    {"fillers_sent", "Empty datagrams that used up a slot."},
    {"chunks_split", "Chunks sent in two pieces, with no slot."},
    {"messages_received", "The peer's sends and one-sided operations that were carried out."},
    {"bytes_received", "Bytes of receives, reads, and the peer's writes."},
    {"chunks_in_place", "Chunks that landed in their own slot."},
    {"chunks_copied", "Chunks that were copied home."},
    {"parked", "Datagrams that had to wait for their place."},
    {"no_room", "Datagrams dropped because they could not be parked."},
    {"duplicates", "Datagrams that had arrived before."},
    {"reports_sent", "Reports sent to the peer."},
    {"lanes_flushed", "Times that a lane's slots were taken back."},
    {"malformed", "Datagrams that made no sense."},
});

// As the library calls them, less "_ns", in the order of Limit.
constexpr std::array<std::string_view, kLimitNames.size()> kLimitCounters{
    "limited_by_sender",     "limited_by_receiver",     "limited_by_window",
    "limited_by_grants",     "limited_by_loss",         "limited_by_slow_path",
    "limited_by_sender_cpu", "limited_by_receiver_cpu", "limited_by_link"};

struct Series {
  std::string labels;
  std::vector<Reading> readings;
};

std::string ValueOf(const Reading& reading) {
  if (const auto* time = std::get_if<Duration>(&reading.value)) {
    return fmt::format("{}", Nanoseconds(*time) / 1e9);
  }
  if (const auto* flag = std::get_if<bool>(&reading.value)) return *flag ? "1" : "0";
  return std::to_string(std::get<uint64_t>(reading.value));
}

// Every series has the same readings. The format wants those of one name together.
std::string FormatFamilies(std::string_view prefix, const std::vector<Series>& all) {
  std::string text;
  for (size_t i = 0; !all.empty() && i < all.front().readings.size(); ++i) {
    const Reading& first = all.front().readings[i];
    const std::string name =
        fmt::format("{}{}{}{}", prefix, first.name,
                    std::holds_alternative<Duration>(first.value) ? "_seconds" : "",
                    first.kind == kGauge ? "" : "_total");
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, first.help,
                        first.kind == kGauge ? "gauge" : "counter");
    for (const Series& series : all) {
      text += fmt::format("{}{{{}}} {}\n", name, series.labels, ValueOf(series.readings[i]));
    }
  }
  return text;
}

}  // namespace

Counters ReadCounters(mprud_endpoint* endpoint, mprud_connection connection) {
  Counters counters{{"mtu", setup::CounterOf(endpoint, connection, "mtu")}};
  for (const auto& [name, help] : kCounts) {
    counters[name] = setup::CounterOf(endpoint, connection, name);
  }
  const LimitTimes times = ReadLimits(endpoint, connection);
  for (size_t i = 0; i < times.ns.size(); ++i) counters[kLimitCounters[i]] = times.ns[i];
  return counters;
}

LimitTimes ReadLimits(mprud_endpoint* endpoint, mprud_connection connection) {
  LimitTimes times;
  for (size_t i = 0; i < times.ns.size(); ++i) {
    times.ns[i] =
        setup::CounterOf(endpoint, connection, fmt::format("{}_ns", kLimitCounters[i]).c_str());
  }
  return times;
}

LimitTimes LimitsIn(const Counters& counters) {
  LimitTimes times;
  for (size_t i = 0; i < times.ns.size(); ++i) times.ns[i] = counters.Of(kLimitCounters[i]);
  return times;
}

std::vector<Reading> ReadingsOf(const Counters& counters) {
  std::vector<Reading> readings;
  readings.reserve(kCounts.size() + kLimitCounters.size() + 1);
  for (const auto& [name, help] : kCounts) readings.push_back({name, help, counters.Of(name)});
  for (const std::string_view name : kLimitCounters) {
    readings.push_back(
        {name, "Time for which that limited what this side sent.", Duration(counters.Of(name))});
  }
  readings.push_back({"mtu_bytes", "The most payload in a datagram.", counters.Of("mtu"), kGauge});
  return readings;
}

std::vector<Reading> ReadingsOf(const mprud_path& counters) {
  return {
      {"up", "Whether the path is in use.", counters.up != 0, kGauge},
      {"datagrams_sent", "Segments, chunks and fillers sent.", counters.datagrams_sent},
      {"bytes_sent", "Bytes of messages sent, with repairs.", counters.bytes_sent},
      {"datagrams_lost", "Datagrams declared lost.", counters.datagrams_lost},
      {"probes_sent", "Probes sent.", counters.probes_sent},
      {"ecn_marks", "ECN marks among the datagrams that reports name.", counters.ecn_marks},
      {"relabels", "New flow labels.", counters.relabels},
      {"failures", "Times that the path was declared down.", counters.failures},
      {"returns", "Times that the path came back.", counters.returns},
      {"round_trip", "The path's round trip.", Duration(counters.round_trip_ns), kGauge},
      {"window_bytes", "The most that may be in flight.", counters.window_bytes, kGauge},
  };
}

std::string FormatPrometheus(std::string_view command, RunState state, const Snapshot* snapshot) {
  std::string labels = Label("command", command);
  std::string text = FormatFamilies(
      "mprud_",
      {{labels,
        {{"running", "Whether the command is still at work.", state == RunState::kRunning, kGauge},
         {"failed", "Whether the command has failed.", state == RunState::kFailed, kGauge}}}});
  if (snapshot == nullptr) return text;

  labels += "," + Label("device", snapshot->device) + "," + Label("peer", snapshot->peer);
  text += FormatFamilies("mprud_connection_", {{labels, ReadingsOf(snapshot->connection)}});
  std::vector<Series> paths;
  for (size_t path = 0; path < snapshot->paths.size(); ++path) {
    const PathEnds& ends = snapshot->ends[path];
    paths.push_back({fmt::format("{},path=\"{}\",{},{}", labels, path, Label("local", ends.local),
                                 Label("remote", ends.remote)),
                     ReadingsOf(snapshot->paths[path])});
  }
  return text + FormatFamilies("mprud_path_", paths);
}

}  // namespace mprud::tool
