#include "tools/program/flags.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "core/text/placement_names.h"
#include "core/text/quantity.h"
#include "core/text/text.h"
#include "frontends/c/environment.h"

namespace mprud::tool {
namespace {

using Take = std::function<Status(const std::string&)>;

using library::ParseBytes;

// As in perftest, a bare number is of seconds.
Result<Duration> ParseSeconds(std::string_view text) {
  return ParseNumber(text).ok() ? ParseTime(std::string(text) + "s") : ParseTime(text);
}

template <typename Target, typename Value>
Status Store(Target& target, const Result<Value>& value) {
  if (!value.ok()) return value.error();
  target = static_cast<Target>(*value);
  return {};
}

template <typename Target, typename Value>
Status Store(std::optional<Target>& target, const Result<Value>& value) {
  return Store(target.emplace(), value);
}

template <typename Target>
Take NumberInto(Target& target, uint64_t least, uint64_t most,
                Result<uint64_t> (*parse)(std::string_view) = ParseCount) {
  return [&target, least, most, parse](const std::string& text) {
    return Store(target, library::ParseWithin(text, least, most, parse));
  };
}

template <typename Target>
Take TimeInto(Target& target, Result<Duration> (*parse)(std::string_view)) {
  static_assert(library::kLongestTime <= PerfPlan::kMaxDuration);
  return [&target, parse](const std::string& text) {
    return Store(target, library::ParseInterval(text, parse));
  };
}

Take SwitchInto(std::optional<bool>& target) {
  return [&target](const std::string& text) { return Store(target, library::ParseSwitch(text)); };
}

// An empty value is most likely a script's unset variable, and must not pass for a default.
template <typename Target>
Take TextInto(Target& target) {
  return [&target](const std::string& text) -> Status {
    if (text.empty()) return Invalid("the value is empty; give one, or leave it out");
    target = text;
    return {};
  };
}

Take Set(bool& target) {
  return [&target](const std::string& /*text*/) {
    target = true;
    return Status();
  };
}

// The names are those of the enumeration, in its order.
template <typename Enum, typename Target, typename Names>
Take NameInto(Target& target, const Names& names, std::string_view what) {
  return [&target, &names, what](const std::string& text) -> Status {
    const auto* name = std::ranges::find(names, Fold(text));
    if (name == names.end()) {
      return Invalid(fmt::format("{} is no {}; {}", Quote(text), what, Suggest(text, names)));
    }
    target = static_cast<Enum>(name - names.begin());
    return {};
  };
}

Take AddressesInto(std::vector<verbs::Gid>& target) {
  return [&target](const std::string& text) -> Status {
    const Result<std::vector<verbs::Gid>> addresses = library::ParseAddresses("--address", text);
    if (!addresses.ok()) return addresses.error();
    target = *addresses;
    return {};
  };
}

}  // namespace

std::vector<Flag> SharedFlags(Arguments& arguments) {
  SessionOptions& session = arguments.common.session;
  os::DeviceOptions& device = session.device;
  library::Defaults& given = arguments.given;
  return {
      {"-d,--device,--ib-dev", "DEVICE",
       "udp, or RDMA devices as in NCCL_IB_HCA; by default $MPRUD_DEVICE, or the best there is",
       TextInto(given.device)},
      {"-p,--port", "PORT", "TCP port of the set-up; by default 18515. With 0 a server takes any",
       NumberInto(session.port, 0, UINT16_MAX)},
      {"--address", "A,B,...",
       "Local IP addresses, paired in order with the peer's; by default $MPRUD_ADDRESS, or found",
       AddressesInto(given.addresses)},
      {"--bind", "ADDRESS", "Where a server listens; by default everywhere",
       TextInto(session.bind)},
      {"-q,--paths,--qp", "N",
       "Paths; by default $MPRUD_PATHS, or 64 on a NIC, and otherwise 4 or more",
       NumberInto(given.paths, 1, library::kMaxPaths)},
      {"--peer-timeout", "TIME",
       "Give up on a peer that is silent this long; by default $MPRUD_PEER_TIMEOUT, or 10min",
       TimeInto(given.peer_timeout, ParseTime)},
      {"--placement", "NAME",
       "auto, reverse, scatter or copy; by default $MPRUD_PLACEMENT, or auto",
       NameInto<Placement>(given.placement, kPlacementNames, "placement")},
      {"-m,--mtu", "BYTES",
       "The most payload in a datagram; by default $MPRUD_MTU, or what the paths carry",
       NumberInto(given.mtu, library::kMinMtu, library::kMaxMtu, ParseBytes)},
      {"-i,--ib-port", "N", "Use only this port of each RDMA device; by default $MPRUD_IB_PORT",
       NumberInto(given.rdma_port, 1, UINT8_MAX)},
      {"-x,--gid-index", "N", "Use only this entry of each GID table; by default $MPRUD_GID_INDEX",
       NumberInto(given.gid_index, 0, UINT8_MAX)},
      {"--tclass", "N", "Traffic class: DSCP times 4, plus ECN; by default $MPRUD_TCLASS, or 0",
       NumberInto(given.traffic_class, 0, UINT8_MAX)},
      {"-S,--sl", "N", "Service level; by default $MPRUD_SL, or 0",
       NumberInto(given.service_level, 0, os::kMaxServiceLevel)},
      {"--ecn", "on|off", "Ask switches for marks in place of drops; by default $MPRUD_ECN, or on",
       SwitchInto(given.ecn)},
      {"--relaxed-ordering", "on|off",
       "Let a NIC write to memory in any order; by default $MPRUD_RELAXED_ORDERING, or on",
       SwitchInto(given.relaxed_ordering)},
      {"-e,--events", "", "Sleep when idle, in place of polling", Set(device.can_sleep)},
      {"--cpu", "CORE", "Pin the poll loop to this core",
       NumberInto(arguments.cpu, 0, CPU_SETSIZE - 1)},
      {"--json", "", "Print the result as one JSON object", Set(arguments.common.json)},
      {"--prometheus", "FILE", "Keep counters in this file, in Prometheus's text format",
       TextInto(arguments.common.prometheus)},
  };
}

std::vector<Flag> PerfFlags(Arguments& arguments, bool latency) {
  PerfPlan& plan = arguments.plan;
  std::vector<Flag> flags = {
      {"HOST", "", "The server. Without it, this side is the server",
       TextInto(arguments.common.host)},
      {"--op", "NAME", "send (default), write, write-imm, read, fetch-add or compare-swap",
       NameInto<PerfOp>(plan.op, kPerfOpNames, "operation")},
      {"-s,--size", "SIZE",
       fmt::format("Bytes in a message, such as 4096 or 1MiB; by default {}",
                   latency ? PerfPlan::kLatencySize : PerfPlan().size),
       NumberInto(arguments.size, 0, PerfPlan::kMaxSize, ParseBytes)},
      {"-a,--all", "", "Every power of two from 2 bytes to 8 MiB", Set(plan.all_sizes), "--size"},
      {"-n,--iters", "N", "Messages of each size; by default 1000",
       NumberInto(plan.iterations, 1, PerfPlan::kMaxIterations)},
      {"-D,--duration", "SECONDS", "Send each size for this long",
       TimeInto(plan.duration, ParseSeconds), "--iters"},
      {"-t,--tx-depth", "N", "The most operations posted at a time; by default 128",
       NumberInto(plan.tx_depth, 1, PerfPlan::kMaxDepth)},
      {"-r,--rx-depth", "N", "The most receives posted at a time; by default 512",
       NumberInto(plan.rx_depth, 1, PerfPlan::kMaxDepth)},
      {"--verify", "", "Check every byte of every message", Set(plan.verify)},
      {"--report_gbits", "", "Show bandwidth in Gb/s, in place of MiB/s", Set(plan.gigabits)},
      {"-F,--CPU-freq", "", "For perftest's scripts; no figure here depends on the CPU's frequency",
       [](const std::string& /*text*/) { return Status(); }},
  };
  if (!latency) {
    flags.push_back({"-b,--bidirectional", "", "Send both ways at once, and show the sum",
                     Set(plan.both_ways)});
    flags.push_back({"--run_infinitely", "",
                     "Print a row every -D seconds (by default 5) until Ctrl-C",
                     Set(plan.endless)});
  }
  return flags;
}

std::vector<Flag> CopyFlags(Arguments& arguments) {
  return {
      {"FILE", "", "The file or folder to send; - is standard input", TextInto(arguments.file)},
      {"HOST", "", "Where `mprud copy --listen` runs", TextInto(arguments.common.host)},
      {"--listen", "", "Receive one file or folder", Set(arguments.listen)},
      {"--output", "FILE", "What it becomes. A file that is sent to a folder goes into it",
       TextInto(arguments.output)},
      {"--stay", "", "Keep listening, and serve one sender after another until Ctrl-C",
       Set(arguments.listener.stays)},
      {"--sync", "on|off",
       "Have the listener wait for its disk; by default on for a file, and off for a folder",
       SwitchInto(arguments.listener.syncs)},
  };
}

std::vector<Flag> DoctorFlags(Arguments& arguments) {
  return {
      {"HOST", "", "Also probe each path to the `mprud doctor --listen` there",
       TextInto(arguments.common.host)},
      {"--listen", "", "Wait for another host's doctor", Set(arguments.listen), "HOST"},
  };
}

}  // namespace mprud::tool
