#include "frontends/c/counters.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text/text.h"
#include "frontends/c/errors.h"

namespace mprud::library {
namespace {

struct Counter {
  std::string_view name;
  uint64_t ConnectionCounters::*field;
};

constexpr std::array<Counter, 9> kCounters = {{
    {"messages_sent", &ConnectionCounters::messages_sent},
    {"bytes_sent", &ConnectionCounters::bytes_sent},
    {"messages_received", &ConnectionCounters::messages_received},
    {"bytes_received", &ConnectionCounters::bytes_received},
    {"retransmissions", &ConnectionCounters::retransmissions},
    {"duplicates", &ConnectionCounters::duplicates},
    {"chunks_in_place", &ConnectionCounters::chunks_in_place},
    {"chunks_copied", &ConnectionCounters::chunks_copied},
    {"lanes_flushed", &ConnectionCounters::lanes_flushed},
}};

}  // namespace

mprud_status ReadCounter(Instance& instance, mprud_connection connection, std::string_view name,
                         uint64_t& value) {
  const auto* counter = std::ranges::find(kCounters, name, &Counter::name);
  if (counter == kCounters.end()) {
    std::array<std::string_view, kCounters.size()> names;
    std::ranges::transform(kCounters, names.begin(), &Counter::name);
    return Fail(MPRUD_ERR_NOT_FOUND,
                fmt::format("there is no counter {}; {}", Quote(name), Suggest(name, names)));
  }
  return Tell(instance.Call([&]() -> Status {
    if (connection == 0) {
      value = instance.core().totals().*counter->field;
      return {};
    }
    const Result<ConnectionInfo> info = instance.core().Inspect(IdOf(connection));
    if (!info.ok()) return info.error();
    value = info->counters.*counter->field;
    return {};
  }),
              connection);
}

}  // namespace mprud::library
