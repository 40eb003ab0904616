// Which of the receiver's reports is the newest, and how much of it has come.
//
// A long report takes several datagrams, and those arrive in any order or not at all. The sender
// reads a loss from what a report leaves out. It may do so only if no part is missing that could
// have named the datagram.

#ifndef MPRUD_CORE_RECOVERY_REPORT_TRACKER_H_
#define MPRUD_CORE_RECOVERY_REPORT_TRACKER_H_

#include <algorithm>
#include <cstdint>

#include "core/base/index_set.h"
#include "core/base/sequence.h"
#include "core/wire/report.h"

namespace mprud {

class ReportTracker {
 public:
  explicit ReportTracker(uint32_t first_sequence) : newest_(ReportNumber::First(first_sequence)) {}

  ReportNumber newest() const { return newest_; }

  // False for a part of an older report, or one that has come before.
  bool Take(const wire::Summary& summary) {
    const ReportNumber number = newest_.Nearest(summary.number);
    if (number < newest_ || summary.part >= IndexSet::kCapacity) return false;
    if (number > newest_) {
      const int64_t covered = (summary.flags & wire::Summary::kRepeatsLanes) != 0 ? 3 : 1;
      const bool was_whole = HasFirst(all_parts_);
      misses_lanes_ = (summary.flags & wire::Summary::kAllLanes) == 0 &&
                      (misses_lanes_ || number - newest_ + (was_whole ? 0 : 1) > covered);
      follows_loss_ = number - newest_ > 1 || !was_whole;
      newest_ = number;
      parts_ = {};
      word_parts_ = all_parts_ = kUnknown;
    }
    if (parts_.Contains(summary.part)) return false;
    parts_.Insert(summary.part);
    if ((summary.flags & wire::Summary::kWordsComplete) != 0) {
      word_parts_ = std::min(word_parts_, summary.part + 1U);
    }
    if ((summary.flags & wire::Summary::kLastPart) != 0) all_parts_ = summary.part + 1U;
    return true;
  }

  // Whether a report that went missing may have been the last to tell of some lane.
  bool misses_lanes() const { return misses_lanes_; }
  bool follows_loss() const { return follows_loss_; }  // Of any of the report before it.
  bool has_all_words() const { return HasFirst(word_parts_); }
  bool has_last_part() const { return all_parts_ != kUnknown; }

 private:
  static constexpr uint32_t kUnknown = UINT32_MAX;

  bool HasFirst(uint32_t count) const {
    return count != kUnknown && (IndexSet::Below(count) - parts_).empty();
  }

  // Before the first report, there is nothing to wait for.
  ReportNumber newest_;
  IndexSet parts_ = IndexSet::Below(IndexSet::kCapacity);
  uint32_t word_parts_ = 0;
  uint32_t all_parts_ = 0;
  bool misses_lanes_ = false;
  bool follows_loss_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_RECOVERY_REPORT_TRACKER_H_
