// Which GIDs a device would use, and why. Surveying and opening both start from it, so they agree.

#ifndef MPRUD_BACKENDS_IBVERBS_PLAN_H_
#define MPRUD_BACKENDS_IBVERBS_PLAN_H_

#include <memory>
#include <span>
#include <vector>

#include "backends/ibverbs/choice.h"
#include "backends/os/device.h"
#include "backends/os/interfaces.h"
#include "core/base/result.h"

namespace mprud::ibverbs {

struct Plan {
  static Plan Make(const os::DeviceOptions& options, std::span<const os::Interface> interfaces,
                   const System& system);

  os::Survey survey() const;
  Result<std::unique_ptr<os::Device>> Open(const os::DeviceOptions& options) const;

  std::vector<Choice> choices;  // Best first, or as the options list them.
  std::vector<os::Finding> findings;
  Status status;  // Why there is no choice.
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_PLAN_H_
