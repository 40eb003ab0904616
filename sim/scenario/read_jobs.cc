#include "sim/scenario/read_jobs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/text/quantity.h"
#include "core/verbs/device.h"
#include "sim/scenario/bounds.h"
#include "sim/scenario/formats.h"
#include "sim/scenario/names.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

constexpr auto kJobKeys =
    std::to_array<std::string_view>({"hosts", "order", "slice", "count", "start", "priority"});
constexpr auto kOrderNames = std::to_array<std::string_view>({"near", "shuffled", "listed"});
constexpr uint64_t kMaxRepeats = 1'000'000;
constexpr double kMaxJobMessages = 1e9;
constexpr uint64_t kMaxRanksOfAllJobs = 1 << 20;
constexpr uint64_t kLeastSliceBytes = 256;

void AllowOnly(const Field& entry, std::vector<std::string_view> own) {
  const std::string_view key = own.front();
  own.insert(own.end(), kJobKeys.begin(), kJobKeys.end());
  for (const Field& field : entry.Entries()) {
    const std::string& other = field.node().key;
    if (field.node().absent() || std::ranges::count(own, other) > 0) continue;
    entry.FailBetween(key, other,
                      fmt::format("'{}' does not go with {}; keep one", other,
                                  key == "file" ? "a training workload" : "'collective'"));
  }
}

}  // namespace

std::vector<uint32_t> ReadMembers(const Field& entry, const HostNumbers& hosts) {
  if (const auto field = entry.Find("hosts")) {
    if (std::vector<uint32_t> named = hosts.ReadNames(*field); !field->failed()) return named;
  }
  std::vector<uint32_t> all(hosts.topology().hosts);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

JobReader::JobReader(const HostNumbers& hosts) : hosts_(hosts) {
  std::map<uint32_t, uint32_t> servers;
  for (const HostLinks& host : LinksOfHosts(hosts.topology())) {
    if (host.server) largest_server_ = std::max(largest_server_, ++servers[*host.server]);
  }
}

JobSpec JobReader::ReadCollective(const Field& entry, Random& random) {
  AllowOnly(entry, {"collective", "algorithm", "size"});
  Collective collective;
  if (const auto field = entry.Find("collective")) {
    collective.kind = static_cast<CollectiveKind>(field->Choice(kCollectiveNames));
  }
  if (const auto field = entry.Find("size")) collective.bytes = field->Size(1, kMaxMessageBytes);
  if (const auto field = entry.Find("algorithm")) {
    const auto algorithm = static_cast<Algorithm>(field->Choice(kAlgorithmNames));
    if (collective.kind == CollectiveKind::kAllReduce) {
      collective.algorithm = algorithm;
    } else if (algorithm != Algorithm::kRing) {
      field->Fail(fmt::format("only an all-reduce can use {}; remove it", NameOf(algorithm)));
    }
  }
  JobSpec job{.work = collective, .hosts = ReadMembers(entry, hosts_)};
  ReadCommon(entry, random, job);
  return job;
}

JobSpec JobReader::ReadTrainingFile(const Field& entry, DataFile& file, Random& random) {
  AllowOnly(entry, {"file"});
  JobSpec job{.hosts = ReadMembers(entry, hosts_)};
  auto ranks = static_cast<uint32_t>(job.hosts.size());
  job.work = ReadTraining(file, ranks);
  job.hosts.resize(ranks);
  if (!entry.failed()) ReadCommon(entry, random, job);
  return job;
}

void JobReader::ReadCommon(const Field& entry, Random& random, JobSpec& job) {
  const std::optional<Field> order_field = entry.Find("order");
  const std::string_view order = kOrderNames.at(order_field ? order_field->Choice(kOrderNames) : 0);
  job.is_near = order == "near";
  if (order != "listed") std::ranges::sort(job.hosts);
  for (size_t rank = job.hosts.size(); order == "shuffled" && rank > 1; --rank) {
    std::swap(job.hosts[rank - 1], job.hosts[random.Below(rank)]);
  }
  if (const auto field = entry.Find("slice")) {
    job.slice_bytes =
        field->Size(kLeastSliceBytes, kMaxMessageBytes) / kElementBytes * kElementBytes;
  }
  if (const auto field = entry.Find("count")) job.count = field->Count(1, kMaxRepeats);
  if (const auto field = entry.Find("start")) job.start = field->Interval();
  if (const auto field = entry.Find("priority")) {
    job.priority = static_cast<uint8_t>(field->Count(0, verbs::kPriorities - 1));
  }

  const JobSize size = SizeOf(job, largest_server_);
  size_.connections += size.connections;
  size_.messages += size.messages;
  double computing = 0;
  for (const Step& step : StepsOf(job)) computing += Nanoseconds(step.compute + step.update);
  ranks_ += job.hosts.size();
  if (ranks_ > kMaxRanksOfAllJobs) {
    entry.Fail(fmt::format("brings the ranks of all collectives to more than {}; use fewer",
                           kMaxRanksOfAllJobs));
  } else if (size_.messages > kMaxCollectiveMessages) {
    entry.Fail(fmt::format(
        "brings the collectives to about {:.0f} messages, and the most is {}; use fewer hosts, a "
        "smaller size or a larger slice",
        size_.messages, kMaxCollectiveMessages));
  } else if (size.messages * static_cast<double>(job.count) > kMaxJobMessages) {
    entry.Fail(fmt::format("makes more than {:.0f} messages; lower count", kMaxJobMessages));
  } else if (computing * static_cast<double>(job.count) > Nanoseconds(kMaxTime)) {
    entry.Fail(fmt::format("computes for more than {}; lower count, or the file's times",
                           FormatTime(kMaxTime)));
  }
}

}  // namespace mprud::sim
