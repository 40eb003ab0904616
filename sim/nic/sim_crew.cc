#include "sim/nic/sim_crew.h"

#include <algorithm>

#include "backends/os/crew.h"

namespace mprud::sim {

void SimCrew::Hire(uint32_t cores) {
  helpers_.resize(std::max<size_t>(helpers_.size(), std::min(cores, os::Crew::kMostCores) - 1));
}

void SimCrew::Interrupt(Time now) {
  for (Processor& helper : helpers_) helper.Interrupt(now);
  errands_.clear();
}

Duration SimCrew::BusyBy(Time time) const {
  Duration sum{};
  for (const Processor& helper : helpers_) sum += helper.BusyBy(time);
  return sum;
}

Time SimCrew::DoneAt(Copier::Ticket ticket) const {
  if (ticket <= collected_) return kAtOnce;
  return ticket - collected_ <= claimed_ ? jobs_[ticket - collected_ - 1].all_done : kNever;
}

void SimCrew::Claim(Time end) {
  jobs_[claimed_].all_done = std::max(end, DoneAt(collected_ + claimed_));
  ++claimed_;
}

// Helpers take the copies that they would have come to by now.
void SimCrew::RunUntil(Time now) {
  while (claimed_ < jobs_.size()) {
    Processor& helper = *std::ranges::min_element(helpers_, {}, &Processor::busy_until);
    const Job& job = jobs_[claimed_];
    if (std::max(helper.busy_until(), job.seen) > now) return;
    const Time start = std::max({helper.busy_until(), job.seen, DoneAt(job.after)});
    helper.Spend(start, job.cost);
    Claim(start + job.cost);
  }
}

bool SimCrew::HasFinished(Copier::Ticket ticket, Time now) {
  RunUntil(now);
  return DoneAt(ticket) <= now;
}

bool SimCrew::IsBehind(Time now) {
  RunUntil(now);
  return jobs_.size() - claimed_ >= os::Crew::kWaitingForHelper * helpers_.size();
}

void SimCrew::AddCopy(Copier::Ticket ticket, Copier::Ticket after, Duration cost, Time now) {
  if (jobs_.empty()) collected_ = ticket - 1;
  jobs_.push_back({after, cost, now + kNotice});
}

Time SimCrew::Finish(Copier::Ticket ticket, Time now) {
  for (RunUntil(now); DoneAt(ticket) == kNever; RunUntil(now)) {
    const Job& job = jobs_[claimed_];
    now = std::max(now, DoneAt(job.after)) + job.cost;
    Claim(now);
  }
  return std::max(now, DoneAt(ticket));
}

Copier::Ticket SimCrew::Collect(Time now) {
  for (; claimed_ > 0 && jobs_.front().all_done <= now; --claimed_, ++collected_) jobs_.pop_front();
  return collected_;
}

size_t SimCrew::UnfinishedErrands(Time now) {
  while (!errands_.empty() && errands_.front() <= now) errands_.pop_front();
  return errands_.size();
}

Time SimCrew::RoomForErrand(Time now) {
  return UnfinishedErrands(now) < os::Crew::kMostErrands ? now : errands_.front();
}

bool SimCrew::IsBehindOnErrands(Time now) {
  return UnfinishedErrands(now) >= os::Crew::kErrandsBehind;
}

Time SimCrew::BeginErrand(Processor::Work cost, Time now) {
  RunUntil(now);
  Processor& helper = helpers_.front();
  const Time start = std::max(helper.busy_until(), now + kNotice);
  helper.Spend(start, cost);
  errands_.push_back(helper.busy_until());
  return start;
}

}  // namespace mprud::sim
