#include "frontends/c/counters.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "core/text/text.h"
#include "frontends/c/errors.h"
#include "frontends/c/instance.h"
#include "frontends/watch/explain.h"
#include "frontends/watch/log.h"
#include "frontends/watch/trace_file.h"

namespace mprud::library {
namespace {

// It can be read of a connection, of the endpoint, or of both.
struct Counter {
  std::string_view name;
  std::string_view help;  // Empty for one that is not scraped.
  uint64_t (*of_connection)(const ConnectionCounters&);
  uint64_t (*of_endpoint)(const Readings&);
  bool is_gauge = false;
};

template <auto field>
uint64_t OfConnection(const ConnectionCounters& counters) {
  return counters.*field;
}

template <auto field>
uint64_t OfEndpoint(const Readings& readings) {
  return readings.endpoint.*field;
}

template <auto field>
constexpr Counter Summed(std::string_view name, std::string_view help) {
  return {name, help, OfConnection<field>,
          [](const Readings& readings) { return readings.totals.*field; }};
}

template <Limit kLimit>
constexpr Counter Limited(std::string_view name, std::string_view help) {
  return {name, help, [](const ConnectionCounters& counters) { return counters.limited[kLimit]; },
          [](const Readings& readings) { return readings.totals.limited[kLimit]; }};
}

constexpr std::string_view kRegistrable = "registrable_bytes";

constexpr auto kCounters = std::to_array<Counter>({
    Summed<&ConnectionCounters::messages_sent>(
        "messages_sent", "Sends and one-sided operations that the peer carried out."),
    Summed<&ConnectionCounters::bytes_sent>("bytes_sent",
                                            "Bytes of sends, writes, and answers to reads."),
    Summed<&ConnectionCounters::messages_received>(
        "messages_received", "The peer's sends and one-sided operations that were carried out."),
    Summed<&ConnectionCounters::bytes_received>("bytes_received",
                                                "Bytes of receives, reads, and the peer's writes."),
    Summed<&ConnectionCounters::retransmissions>("retransmissions", "Datagrams sent again."),
    Summed<&ConnectionCounters::duplicates>("duplicates", "Datagrams that had arrived before."),
    Summed<&ConnectionCounters::chunks_in_place>("chunks_in_place",
                                                 "Chunks that landed in their own slot."),
    Summed<&ConnectionCounters::chunks_copied>("chunks_copied", "Chunks that were copied home."),
    Summed<&ConnectionCounters::lanes_flushed>("lanes_flushed",
                                               "Times that a lane's slots were taken back."),
    Summed<&ConnectionCounters::fillers_sent>("fillers_sent",
                                              "Empty datagrams that used up a slot."),
    Summed<&ConnectionCounters::chunks_split>("chunks_split",
                                              "Chunks sent in two pieces, with no slot."),
    Summed<&ConnectionCounters::parked>("parked", "Datagrams that had to wait for their place."),
    Summed<&ConnectionCounters::no_room>("no_room",
                                         "Datagrams dropped because they could not be parked."),
    Summed<&ConnectionCounters::reports_sent>("reports_sent", "Reports sent to the peer."),
    Summed<&ConnectionCounters::malformed>("malformed", "Datagrams that made no sense."),
    {"mtu", "The most payload in a datagram.", OfConnection<&ConnectionCounters::mtu>,
     [](const Readings& readings) -> uint64_t { return readings.mtu; }, true},
    {"round_trip_ns", "", OfConnection<&ConnectionCounters::round_trip_ns>, nullptr, true},
    {"connections", "Connections that the endpoint has now.", nullptr,
     OfEndpoint<&EndpointCounters::connections>, true},
    {"undecodable", "Datagrams that could not be read.", nullptr,
     OfEndpoint<&EndpointCounters::malformed>},
    {"stale", "Datagrams for a connection or lane that has gone.", nullptr,
     OfEndpoint<&EndpointCounters::stale>},
    {"queue_pair_resets", "Queue pairs that were reset.", nullptr,
     OfEndpoint<&EndpointCounters::queue_pair_resets>},
    {"lane_key_changes", "Times that a lane got a new Q_Key.", nullptr,
     OfEndpoint<&EndpointCounters::lane_key_changes>},
    {kRegistrable, "", nullptr, [](const Readings& readings) { return readings.registrable_bytes; },
     true},
    {"busy_ns", "Time for which the endpoint's loop had work.", nullptr,
     OfEndpoint<&EndpointCounters::busy_ns>},
    Limited<Limit::kSender>("limited_by_sender_ns",
                            "Time for which sending was limited by the sender's program."),
    Limited<Limit::kReceiver>("limited_by_receiver_ns",
                              "Time for which sending was limited by the receiver's program."),
    Limited<Limit::kWindow>("limited_by_window_ns",
                            "Time for which sending was limited by the congestion window."),
    Limited<Limit::kGrants>("limited_by_grants_ns",
                            "Time for which sending was limited by grants."),
    Limited<Limit::kLoss>("limited_by_loss_ns", "Time for which sending was limited by loss."),
    Limited<Limit::kSlowPath>("limited_by_slow_path_ns",
                              "Time for which sending was limited by a slow path."),
    Limited<Limit::kSenderCpu>("limited_by_sender_cpu_ns",
                               "Time for which sending was limited by the sender's CPU."),
    Limited<Limit::kReceiverCpu>("limited_by_receiver_cpu_ns",
                                 "Time for which sending was limited by the receiver's CPU."),
    Limited<Limit::kLink>("limited_by_link_ns",
                          "Time for which sending was limited by the sender's own ports."),
});

// The memlock limit takes a look at the system's files, so only one counter pays for it.
Readings ReadEndpoint(Instance& instance, bool with_registrable) {
  return {instance.core().totals(), instance.core().counters(), instance.mtu(),
          with_registrable ? instance.platform().RoomToRegister() : 0};
}

// The sentence, and then a line for each path.
std::vector<std::string> Explanation(const ConnectionInfo& info) {
  std::vector<std::string> lines{watch::Explain(info.counters, info.paths)};
  if (watch::MostlyReceives(info.counters.bytes_sent, info.counters.bytes_received)) return lines;
  std::ranges::move(watch::DescribePaths(info.paths), std::back_inserter(lines));
  return lines;
}

ConnectionInfo BusiestOf(Instance& instance) {
  std::vector<ConnectionInfo> busiest = instance.core().Busiest(1);
  return busiest.empty() ? ConnectionInfo() : std::move(busiest.front());
}

std::string LimitMembers(const ConnectionInfo& busiest) {
  const ConnectionCounters& counters = busiest.counters;
  const bool is_known =
      watch::MainLimit(counters.limited, watch::SentBy(counters, busiest.paths)).has_value() &&
      !watch::MostlyReceives(counters.bytes_sent, counters.bytes_received);
  std::vector<std::string> lines = Explanation(busiest);
  for (std::string& line : lines) line = watch::JsonString(line);
  return fmt::format(R"(,"limit":{},"why":{},"paths":[{}])",
                     is_known ? watch::JsonString(NameOf(counters.limited.longest())) : "null",
                     lines.front(), fmt::join(lines.begin() + 1, lines.end(), ","));
}

std::string WithProcessId(std::string path) {
  for (size_t at = path.find("%p"); at != std::string::npos; at = path.find("%p", at)) {
    path.replace(at, 2, std::to_string(getpid()));
  }
  return path;
}

std::string LineOf(Instance& instance) {
  const std::string& adapter = instance.adapter();
  std::string line =
      fmt::format(R"({{"adapter":{},"pid":{},"address":"{}")",
                  adapter.empty() ? "null" : '"' + adapter + '"', getpid(), instance.address());
  std::optional<Readings> readings;
  ConnectionInfo busiest;
  try {
    readings = instance.Call([&] { return ReadEndpoint(instance, true); });
    busiest = instance.Call([&] { return BusiestOf(instance); });
  } catch (const Stopped&) {
    // Its counters have gone with its core.
  }
  for (const Counter& counter : kCounters) {
    if (counter.of_endpoint == nullptr) continue;
    line += fmt::format(R"(,"{}":{})", counter.name,
                        readings ? std::to_string(counter.of_endpoint(*readings)) : "null");
  }
  line += LimitMembers(busiest);
  return line + "}\n";
}

// Zero or an errno. The line goes in one write, so that those of processes that share the file do
// not mix. After a short write, the next tells why.
int Append(const std::string& path, std::string_view line) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  int error = 0;
  while (!line.empty() && error == 0) {
    const ssize_t written = write(file, line.data(), line.size());
    if (written >= 0) {
      line.remove_prefix(written);
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  return close(file) != 0 && error == 0 ? errno : error;
}

}  // namespace

const char* NameOfCounter(uint32_t index) {
  return index < kCounters.size() ? kCounters[index].name.data() : nullptr;
}

mprud_status ReadCounter(Instance& instance, mprud_connection connection, std::string_view name,
                         uint64_t& value) {
  const auto* counter = std::ranges::find(kCounters, name, &Counter::name);
  if (counter == kCounters.end()) {
    std::array<std::string_view, kCounters.size()> names;
    std::ranges::transform(kCounters, names.begin(), &Counter::name);
    return Fail(MPRUD_ERR_NOT_FOUND,
                fmt::format("there is no counter {}; {}", Quote(name), Suggest(name, names)));
  }
  if (connection == 0 ? counter->of_endpoint == nullptr : counter->of_connection == nullptr) {
    return Fail(MPRUD_ERR_NOT_FOUND,
                fmt::format("only {} has the counter {}; pass {}",
                            connection == 0 ? "a connection" : "the endpoint", Quote(name),
                            connection == 0 ? "one" : "connection 0"));
  }
  return Tell(instance.Call([&]() -> Status {
    if (connection == 0) {
      value = counter->of_endpoint(ReadEndpoint(instance, name == kRegistrable));
      return {};
    }
    const Result<ConnectionInfo> info = instance.core().Inspect(IdOf(connection));
    if (!info.ok()) return info.error();
    value = counter->of_connection(info->counters);
    return {};
  }),
              connection);
}

Result<std::string> ExplainConnection(Instance& instance, mprud_connection connection) {
  const Result<ConnectionInfo> info = instance.Call([&]() -> Result<ConnectionInfo> {
    if (connection == 0) return BusiestOf(instance);
    return instance.core().Inspect(IdOf(connection));
  });
  if (!info.ok()) return info.error();
  return fmt::format("{}\n", fmt::join(Explanation(*info), "\n"));
}

void Expose(const Readings& readings, std::string_view labels, watch::Exposition& exposition) {
  for (const Counter& counter : kCounters) {
    if (counter.help.empty()) continue;
    const uint64_t value = counter.of_endpoint(readings);
    const bool is_time = counter.name.ends_with("_ns");
    exposition.Add(
        fmt::format("mprud_{}{}{}", counter.name.substr(0, counter.name.size() - (is_time ? 3 : 0)),
                    is_time ? "_seconds" : "", counter.is_gauge ? "" : "_total"),
        counter.help, labels,
        is_time ? fmt::format("{}", static_cast<double>(value) / 1e9) : std::to_string(value));
  }
}

mprud_status AppendCounters(Instance& instance) {
  const std::string pattern(watch::ValueOfVariable("MPRUD_COUNTERS"));
  if (pattern.empty() || !instance.TakeDutyToCount()) return MPRUD_OK;
  const std::string path = WithProcessId(pattern);
  const int error = Append(path, LineOf(instance));
  if (error == 0) return MPRUD_OK;
  const std::string message = fmt::format(
      "cannot append to '{}': {}; set MPRUD_COUNTERS to another file", path, std::strerror(error));
  std::fprintf(stderr, "mprud: %s\n", message.c_str());
  return Fail(MPRUD_ERR_DEVICE, message);
}

}  // namespace mprud::library
