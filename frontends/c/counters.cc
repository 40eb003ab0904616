#include "frontends/c/counters.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "core/text/text.h"
#include "frontends/c/errors.h"

namespace mprud::library {
namespace {

// It can be read of a connection, of the endpoint, or of both.
struct Counter {
  std::string_view name;
  uint64_t (*of_connection)(const ConnectionCounters&);
  uint64_t (*of_endpoint)(Instance&);
};

template <auto field>
uint64_t OfConnection(const ConnectionCounters& counters) {
  return counters.*field;
}

template <auto field>
uint64_t OfEndpoint(Instance& instance) {
  return instance.core().counters().*field;
}

template <auto field>
constexpr Counter Summed(std::string_view name) {
  return {name, OfConnection<field>,
          [](Instance& instance) { return instance.core().totals().*field; }};
}

constexpr auto kCounters = std::to_array<Counter>({
    Summed<&ConnectionCounters::messages_sent>("messages_sent"),
    Summed<&ConnectionCounters::bytes_sent>("bytes_sent"),
    Summed<&ConnectionCounters::messages_received>("messages_received"),
    Summed<&ConnectionCounters::bytes_received>("bytes_received"),
    Summed<&ConnectionCounters::retransmissions>("retransmissions"),
    Summed<&ConnectionCounters::duplicates>("duplicates"),
    Summed<&ConnectionCounters::chunks_in_place>("chunks_in_place"),
    Summed<&ConnectionCounters::chunks_copied>("chunks_copied"),
    Summed<&ConnectionCounters::lanes_flushed>("lanes_flushed"),
    Summed<&ConnectionCounters::fillers_sent>("fillers_sent"),
    Summed<&ConnectionCounters::chunks_split>("chunks_split"),
    Summed<&ConnectionCounters::parked>("parked"),
    Summed<&ConnectionCounters::no_room>("no_room"),
    Summed<&ConnectionCounters::reports_sent>("reports_sent"),
    Summed<&ConnectionCounters::malformed>("malformed"),
    {"mtu", OfConnection<&ConnectionCounters::mtu>,
     [](Instance& instance) -> uint64_t { return instance.mtu(); }},
    {"round_trip_ns", OfConnection<&ConnectionCounters::round_trip_ns>, nullptr},
    {"connections", nullptr, OfEndpoint<&EndpointCounters::connections>},
    {"undecodable", nullptr, OfEndpoint<&EndpointCounters::malformed>},
    {"stale", nullptr, OfEndpoint<&EndpointCounters::stale>},
    {"queue_pair_resets", nullptr, OfEndpoint<&EndpointCounters::queue_pair_resets>},
    {"lane_key_changes", nullptr, OfEndpoint<&EndpointCounters::lane_key_changes>},
    {"registrable_bytes", nullptr,
     [](Instance& instance) -> uint64_t { return instance.platform().RoomToRegister(); }},
});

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
  for (const Counter& counter : kCounters) {
    if (counter.of_endpoint == nullptr) continue;
    std::string value = "null";
    try {
      value = std::to_string(instance.Call([&] { return counter.of_endpoint(instance); }));
    } catch (const Stopped&) {
      // Its counters have gone with its core.
    }
    line += fmt::format(R"(,"{}":{})", counter.name, value);
  }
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
      value = counter->of_endpoint(instance);
      return {};
    }
    const Result<ConnectionInfo> info = instance.core().Inspect(IdOf(connection));
    if (!info.ok()) return info.error();
    value = counter->of_connection(info->counters);
    return {};
  }),
              connection);
}

mprud_status AppendCounters(Instance& instance) {
  const char* pattern = std::getenv("MPRUD_COUNTERS");
  if (pattern == nullptr || *pattern == '\0' || !instance.TakeDutyToCount()) return MPRUD_OK;
  const std::string path = WithProcessId(pattern);
  const int error = Append(path, LineOf(instance));
  if (error == 0) return MPRUD_OK;
  const std::string message = fmt::format(
      "cannot append to '{}': {}; set MPRUD_COUNTERS to another file", path, std::strerror(error));
  std::fprintf(stderr, "mprud: %s\n", message.c_str());
  return Fail(MPRUD_ERR_DEVICE, message);
}

}  // namespace mprud::library
