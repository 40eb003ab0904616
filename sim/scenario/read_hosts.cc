#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

#include "sim/scenario/names.h"
#include "sim/scenario/sections.h"

namespace mprud::sim {
namespace {

constexpr auto kHostsKeys =
    std::to_array<std::string_view>({"cost", "per_datagram", "copy_rate", "control_call", "cores",
                                     "entropy", "memory", "gpu_delay"});
constexpr auto kCostNames = std::to_array<std::string_view>({"free", "typical"});
constexpr uint32_t kMaxCores = 1024;

Duration ReadCost(const Field& field) {
  const Duration cost = field.Interval();
  if (cost <= std::chrono::seconds(1)) return cost;
  field.Fail(Quote(field.Text()) + " is out of range; write a time from 0 to 1s");
  return {};
}

}  // namespace

HostsSpec ReadHosts(const Field& section) {
  section.AllowKeys(kHostsKeys);
  HostsSpec hosts;
  if (const auto field = section.Find("cost"); field && field->Choice(kCostNames) == 1) {
    hosts = HostsSpec::Typical();
  }
  if (const auto field = section.Find("per_datagram")) hosts.per_datagram = ReadCost(*field);
  if (const auto field = section.Find("copy_rate")) hosts.copy_rate = field->Speed();
  if (const auto field = section.Find("control_call")) hosts.control_call = ReadCost(*field);
  if (const auto field = section.Find("cores")) hosts.cores = field->Count32(1, kMaxCores);
  if (const auto field = section.Find("entropy")) {
    hosts.entropy = static_cast<Entropy>(field->Choice(kEntropyNames));
  }
  if (const auto field = section.Find("memory")) {
    hosts.memory = static_cast<MemoryKind>(field->Choice(kMemoryNames));
  }
  if (const auto field = section.Find("gpu_delay")) hosts.gpu_delay = ReadCost(*field);
  return hosts;
}

}  // namespace mprud::sim
