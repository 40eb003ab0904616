// Defaults from MPRUD_DEVICE, MPRUD_ADDRESS and MPRUD_PATHS, which mean what the flags --device,
// --address and --paths do. An empty variable counts as unset.

#ifndef MPRUD_BACKENDS_OPEN_ENVIRONMENT_H_
#define MPRUD_BACKENDS_OPEN_ENVIRONMENT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/verbs/address.h"
#include "core/wire/format.h"

namespace mprud::backends {

// The bounds of what a user may ask for.
using wire::kMaxMtu;
using wire::kMaxPaths;
using wire::kMinMtu;

struct Defaults {
  std::string device;
  std::vector<verbs::Gid> addresses;
  std::optional<uint32_t> paths;
};

// Every MPRUD_* variable of this process, as "NAME=value".
std::vector<std::string> ListVariables();

// Fills in what `given` leaves open. A variable that it overrides is not read, so a bad one does no
// harm. An error names the variable with the bad value.
Result<Defaults> ReadDefaults(std::span<const std::string> variables, Defaults given = {});

// A sentence for each variable that means nothing, with the name that was probably meant.
std::vector<std::string> WarnOfUnknown(std::span<const std::string> variables = ListVariables());

// "10.0.0.1,fd00::1". An error begins with `source`, the name of the flag or variable.
Result<std::vector<verbs::Gid>> ParseAddresses(std::string_view source, std::string_view text);

}  // namespace mprud::backends

#endif  // MPRUD_BACKENDS_OPEN_ENVIRONMENT_H_
