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

  bool full() const { return grants_.full(); }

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
    uint32_t count = std::min(untold_[0] + untold_[1] + untold_[2], grants_.size());
    if (count > untold_[0] + 2 * wire::kMostRepeats) count = untold_[0];
    for (uint32_t i = grants_.size() - count; i < grants_.size(); ++i) {
      report.Add(wire::kGrants, grants_[i]);
    }
    untold_ = {0, untold_[0], untold_[1]};
  }

 private:
  std::array<uint32_t, 3> untold_{};  // The newest so many have been in 0, 1 and 2 reports.
  Ring<wire::Grant, wire::ReportWriter::kMaxGrants> grants_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_RECOVERY_GRANT_LOG_H_
