// Which GIDs a device would use, and why. Surveying and opening both start from it, so they agree.

#ifndef MPRUD_BACKENDS_IBVERBS_PLAN_H_
#define MPRUD_BACKENDS_IBVERBS_PLAN_H_

#include <memory>
#include <span>
#include <vector>

#include "backends/host/device.h"
#include "backends/host/interfaces.h"
#include "backends/ibverbs/choice.h"
#include "core/base/result.h"

namespace mprud::ibverbs {

struct Plan {
  static Plan Make(const host::DeviceOptions& options, std::span<const host::Interface> interfaces,
                   const System& system);

  host::Survey survey() const;
  Result<std::unique_ptr<host::Device>> Open(const host::DeviceOptions& options) const;

  std::vector<Choice> choices;  // Best first, or as the options list them.
  std::vector<host::Finding> findings;
  Status status;  // Why there is no choice.
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_PLAN_H_
