// When the other cores of a simulated host finish what the endpoint hands them. It keeps the rules
// of os::Crew, whose helpers it takes to be awake, as the host's own thread is.

#ifndef MPRUD_SIM_NIC_SIM_CREW_H_
#define MPRUD_SIM_NIC_SIM_CREW_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "core/base/units.h"
#include "core/placement/copier.h"
#include "sim/nic/processor.h"

namespace mprud::sim {

// Each `now` is the time that the endpoint's own core has reached.
class SimCrew {
 public:
  // Assumptions: what the endpoint pays to hand something over, and when a helper sees that.
  static constexpr Duration kHandOver{30};
  static constexpr Duration kNotice{200};

  void Hire(uint32_t cores);
  void Interrupt(Time now);
  Duration BusyBy(Time time) const;

  bool HasFinished(Copier::Ticket ticket, Time now);
  bool IsBehind(Time now);
  void AddCopy(Copier::Ticket ticket, Copier::Ticket after, Duration cost, Time now);

  // When that copy and all before it are done, if the endpoint's core helps from now on.
  Time Finish(Copier::Ticket ticket, Time now);

  // Forgets the copies that are done by then, and returns the latest of them.
  Copier::Ticket Collect(Time now);

  Time RoomForErrand(Time now);  // When there is.
  bool IsBehindOnErrands(Time now);
  Time BeginErrand(Processor::Work cost, Time now);  // Returns when.
  Time errands_end() const { return errands_.back(); }

 private:
  struct Job {
    Copier::Ticket after;
    Duration cost;
    Time seen;
    Time all_done;  // With those before it. Known once it has been claimed.
  };

  Time DoneAt(Copier::Ticket ticket) const;
  size_t UnfinishedErrands(Time now);
  void Claim(Time end);
  void RunUntil(Time now);

  std::vector<Processor> helpers_;
  std::deque<Job> jobs_;
  Copier::Ticket collected_ = 0;  // The one before the first job.
  size_t claimed_ = 0;            // Of the jobs.
  std::deque<Time> errands_;      // Their ends.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_SIM_CREW_H_
