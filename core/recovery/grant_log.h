// The grants that the sender is not known to have.
//
// A grant tells the sender that slots are posted for some chunks, and without it the sender waits.
// Reports can be lost, so each grant goes out in up to three in a row. A sender that still finds a
// gap says in a probe how far it knows them, and the rest are sent again.

#ifndef MPRUD_CORE_RECOVERY_GRANT_LOG_H_
#define MPRUD_CORE_RECOVERY_GRANT_LOG_H_

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/base/ring.h"
#include "core/base/sequence.h"
#include "core/wire/report.h"

namespace mprud {

class GrantLog {
 public:
  void Reserve() { grants_.Reserve(); }

  bool full() const { return grants_.full() || untold_[0] >= kMostInReport; }

  // The last report held as many as it could.
  bool has_more() const { return has_more_; }

  // The next report tells the grants below this chunk. All of them end at `granted`.
  uint32_t NextEnd(ChunkNumber granted) const {
    const uint32_t untold = std::min(untold_[0], grants_.size());
    return untold > kMostInReport ? grants_[grants_.size() - untold + kMostInReport].chunk
                                  : granted.wire();
  }

  void Add(const wire::Grant& grant) {
    grants_.Push(grant);
    ++untold_[0];
  }

  // The sender has shown that it knows the grants of all chunks below `chunk`. It takes them
  // whole and in order, so one chunk's arrival vouches for its own grant and all before.
  void Confirm(ChunkNumber chunk) {
    while (!grants_.empty() && chunk.Nearest(grants_.front().chunk) < chunk) grants_.Pop();
  }

  void RepeatAll() { untold_[0] = grants_.size(); }

  void WriteTo(wire::ReportWriter& report) {
    const uint32_t untold = std::min(untold_[0], grants_.size());
    uint32_t count = std::min(untold + untold_[1] + untold_[2], grants_.size());
    if (count > std::min(untold + 2 * wire::kMostRepeats, kMostInReport)) count = untold;
    const uint32_t first = grants_.size() - count;
    for (uint32_t i = 0; i < std::min(count, kMostInReport); ++i) {
      report.Add(wire::kGrants, grants_[first + i]);
    }
    has_more_ = untold >= kMostInReport;
    untold_ =
        has_more_ ? std::array{untold - kMostInReport, 0U, 0U} : std::array{0U, untold, untold_[1]};
  }

 private:
  static constexpr uint32_t kMostInReport = wire::ReportWriter::kMaxGrants;

  bool has_more_ = false;
  std::array<uint32_t, 3> untold_{};  // The newest so many have been in 0, 1 and 2 reports.
  Ring<wire::Grant, wire::kMaxOpenGrants, wire::kUsualOpenGrants> grants_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_RECOVERY_GRANT_LOG_H_
