// When the receiver owes a report, over which paths it goes, and which arrivals it names.
//
// A report for each datagram would double the work of both ends. So one waits for several datagrams
// or a short delay, as the sender has asked. It goes at once if the sender can act on it: after a
// misplaced chunk, a delivery or a probe. It names the latest arrival on each path with its time,
// from which the sender measures queues.

#ifndef MPRUD_CORE_RECOVERY_REPORTER_H_
#define MPRUD_CORE_RECOVERY_REPORTER_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/index_set.h"
#include "core/base/prefetch.h"
#include "core/base/sequence.h"
#include "core/base/units.h"
#include "core/path/poller.h"
#include "core/wire/format.h"
#include "core/wire/report.h"

namespace mprud {

class Reporter {
 public:
  // What it carries over an idle time.
  struct Latest {
    uint32_t report;
    uint32_t wish;
    uint32_t reply_path;
  };

  Reporter(const Latest& latest, uint32_t paths);

  Latest latest() const { return {next_.wire() - 1, wish_.wire(), reply_path_}; }

  uint32_t reply_path() const { return reply_path_; }

  // When a probe last said that the answer to an earlier one had not come.
  Time unheard_at() const { return unheard_at_; }

  void OnDatagrams(uint32_t count, Time now) {
    unreported_ += count;
    deadline_ = unreported_ >= every_ ? kAtOnce : std::min(deadline_, now + delay_);
  }
  void ReportAtOnce() { deadline_ = kAtOnce; }
  void ReportSoon(Time now) { deadline_ = std::min(deadline_, now + delay_); }
  void OnDuplicate() { ++duplicates_; }

  // A segment or piece that had not arrived before.
  void OnArrival(wire::Type type, uint32_t path, uint32_t name, bool is_marked, Time now) {
    paths_[path].data = {type,
                         static_cast<uint8_t>(path),
                         static_cast<uint8_t>(is_marked),
                         0,
                         name,
                         wire::Stamp(now)};
    with_data_.Insert(path);
  }

  struct ProbeEffect {
    bool is_new_wish = false;
    std::optional<uint32_t> relabel;  // A path whose flow label to change: no answer gets through.
  };
  ProbeEffect OnProbe(const wire::Probe& probe, uint32_t path, Time now);

  Time deadline() const { return deadline_; }

  // Fills in this part's fields.
  void Describe(wire::Summary& summary, Time now) const;
  void WriteArrivals(wire::ReportWriter& report) const;
  IndexSet paths() const { return is_repeat_ ? asked_ : asked_ | IndexSet::Of(reply_path_); }
  // Once a round, up to so many others in case none of those works.
  IndexSet Sweep(uint32_t most) { return TakeTurns(untried_, most, turn_); }
  bool may_sweep() const { return !untried_.empty(); }
  // With many paths, one more for a copy of the report, in case the reply path has a queue.
  IndexSet NextSpare() {
    const auto count = static_cast<uint32_t>(paths_.size());
    return count > kMostPathsInRound ? TakeTurns(IndexSet::Below(count), 1, turn_) : IndexSet{};
  }
  void OnReportSent();

  // The next datagram may come over any path, but many are too many to fetch.
  void Prefetch() const {
    constexpr size_t kMostPaths = 8;
    if (paths_.size() <= kMostPaths) PrefetchBytes(paths_.data(), paths_.size() * sizeof(Arrivals));
  }

 private:
  struct Arrivals {
    wire::Arrival data;
    wire::Arrival probe;
  };

  std::vector<Arrivals> paths_;
  IndexSet with_data_;
  IndexSet with_probe_;
  IndexSet asked_;     // By a sender that hears nothing: since the last report,
  IndexSet in_round_;  // and since its latest round began.
  IndexSet untried_;   // By the round before.
  Time deadline_ = kNever;
  Time unheard_at_ = kAtOnce;
  Duration delay_ = std::chrono::microseconds(2);
  uint32_t every_ = 4;
  uint32_t unreported_ = 0;
  uint32_t reply_path_ = 0;
  uint32_t turn_ = 0;
  ReportNumber next_;
  WishNumber wish_;
  uint16_t round_ = 0;  // The sender's count of unanswered rounds, as last heard.
  uint32_t answers_lost_ = 0;
  bool has_answered_ = false;  // Since that round.
  bool is_repeat_ = false;     // Only later probes of that round ask for the report.
  uint8_t duplicates_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_RECOVERY_REPORTER_H_
