#include "sim/run/job.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <variant>

#include "core/base/random.h"
#include "sim/run/switch_communicator.h"

namespace mprud::sim {

Job::Job(const JobSpec& spec, uint64_t seed, const Setting& setting)
    : spec_(spec),
      topology_(setting.topology),
      steps_(StepsOf(spec)),
      places_(steps_.size()),
      ranks_(spec.hosts.size()) {
  std::map<Grouping, std::vector<size_t>> by_grouping;
  for (size_t step = 0; step < steps_.size(); ++step) {
    if (!steps_[step].collective) continue;
    std::vector<size_t>& steps = by_grouping[steps_[step].grouping];
    places_[step] = steps.size();
    steps.push_back(step);
  }
  for (const auto& [grouping, steps] : by_grouping) AddTeams(grouping, steps, seed, setting);
}

void Job::AddTeams(const Grouping& grouping, const std::vector<size_t>& steps, uint64_t seed,
                   const Setting& setting) {
  const size_t first = first_teams_[grouping] = teams_.size();
  teams_.resize(first + ranks_.size() / grouping.size);
  for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
    teams_[first + grouping.GroupOf(rank)].ranks.push_back(rank);
  }

  for (size_t number = first; number < teams_.size(); ++number) {
    Team& team = teams_[number];
    team.steps = steps;
    Group group{
        .job = spec_,
        .seed = Mix(seed + number),
        .topology = setting.topology,
        .clock = setting.clock,
        .findings = setting.findings,
        .on_end = [this, number](uint64_t collective, Time end) { OnEnd(number, collective, end); },
        .on_failure = [this](std::string failure) { Fail(std::move(failure)); }};
    std::vector<std::optional<uint32_t>> servers;
    for (const uint32_t rank : team.ranks) {
      group.hosts.push_back(spec_.hosts[rank]);
      servers.push_back(spec_.is_near ? setting.fabric.ServerOf(spec_.hosts[rank]) : std::nullopt);
    }
    for (const size_t step : steps) {
      group.collectives.push_back(steps_[step].collective.value_or(Collective()));
    }
    if (group.collectives.front().algorithm == Algorithm::kSwitch) {
      team.communicator =
          std::make_unique<SwitchCommunicator>(std::move(group), setting.fabric, setting.on_change);
      continue;
    }
    auto communicator = std::make_unique<HostCommunicator>(std::move(group), servers);
    for (HostCommunicator::Route& route : communicator->routes()) routes_.push_back(&route);
    team.communicator = std::move(communicator);
  }
}

void Job::Start(Time origin) {
  started_ = ended_ = latest_ = origin + spec_.start;
  BeginRepeat();
}

void Job::BeginRepeat() {
  if (is_over()) return;
  busy_ranks_ = ranks_.size();
  for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
    ranks_[rank] = {.time = ended_};
    Advance(rank);
  }
  if (busy_ranks_ > 0) return;
  // The job only computes, so all its repeats are alike.
  ended_ = started_ + (latest_ - started_) * static_cast<int64_t>(spec_.count);
  repeats_ = spec_.count;
}

void Job::Advance(uint32_t rank) {
  Rank& own = ranks_[rank];
  for (; own.step < steps_.size() && !own.is_blocked; ++own.step) {
    const Step& step = steps_[own.step];
    own.time += step.compute;
    if (!step.collective) continue;
    ++own.open;
    own.is_blocked = step.blocks;
    const Team& team = teams_[first_teams_[step.grouping] + step.grouping.GroupOf(rank)];
    team.communicator->Arrive(repeats_ * team.steps.size() + places_[own.step], own.time);
  }
  if (own.open > 0) return;
  latest_ = std::max({latest_, own.time, own.last_end});
  --busy_ranks_;
}

void Job::OnEnd(size_t team, uint64_t number, Time end) {
  if (is_over()) return;
  const Step& step = steps_[teams_[team].steps[number % teams_[team].steps.size()]];
  for (const uint32_t rank : teams_[team].ranks) {
    Rank& own = ranks_[rank];
    --own.open;
    Time& time = step.blocks ? own.time : own.last_end;
    time = std::max(time, end + step.update);
    if (step.blocks) own.is_blocked = false;
    Advance(rank);
  }
  if (busy_ranks_ > 0) return;
  ended_ = latest_;
  ++repeats_;
  BeginRepeat();
}

void Job::OnProcessLost(uint32_t host) {
  if (std::ranges::count(spec_.hosts, host) > 0) {
    Fail("lost the process of " + topology_.nodes[host]);
  }
}

void Job::Fail(std::string failure) {
  if (is_over()) return;
  failure_ = std::move(failure);
  for (const Team& team : teams_) team.communicator->Abandon();
}

JobOutcome Job::Observe(Time origin, std::vector<FlowOutcome>& flows) const {
  JobOutcome outcome{.is_training = std::holds_alternative<Training>(spec_.work),
                     .repeats = repeats_,
                     .time = ended_ - started_,
                     .is_complete = repeats_ == spec_.count,
                     .failure = failure_};
  for (const Team& team : teams_) {
    outcome.collectives += team.communicator->figures();
    team.communicator->Observe(origin, flows);
  }
  return outcome;
}

}  // namespace mprud::sim
