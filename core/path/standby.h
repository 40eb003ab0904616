// Paths from a spare NIC, which get data only while the usual NIC seems to have failed.
//
// A fault in the fabric takes some paths of each, and is no reason to use the spare one.

#ifndef MPRUD_CORE_PATH_STANDBY_H_
#define MPRUD_CORE_PATH_STANDBY_H_

#include <algorithm>
#include <cstdint>

#include "core/base/index_set.h"
#include "core/base/units.h"

namespace mprud {

class Standby {
 public:
  explicit Standby(IndexSet paths) : paths_(paths) {}

  IndexSet paths() const { return paths_; }

  // Something that was sent at `sent` has arrived over the path.
  void OnHeard(uint32_t path, Time sent) {
    if (paths_.empty()) return;
    Time& heard = paths_.Contains(path) ? spare_heard_ : usual_heard_;
    heard = std::max(heard, sent);
  }

  // Those of `alive` that may be used. `steady` are those of them that do not keep losing data.
  IndexSet Admit(IndexSet alive, IndexSet steady, IndexSet down, Duration timeout) const {
    const IndexSet usual = alive - paths_;
    // Paths are found dead only as they are used, so small messages would meet one after another.
    const bool is_silent = !(down - paths_).empty() && spare_heard_ > usual_heard_ + timeout;
    const bool is_poor = 2 * (steady - paths_).size() < (steady & paths_).size();
    return usual.empty() || is_silent || is_poor ? alive : usual;
  }

 private:
  IndexSet paths_;
  Time usual_heard_ = kAtOnce;
  Time spare_heard_ = kAtOnce;
};

}  // namespace mprud

#endif  // MPRUD_CORE_PATH_STANDBY_H_
