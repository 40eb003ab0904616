// Defaults from MPRUD_* variables, which mean what the flags of `mprud` do. An empty variable
// counts as unset.

#ifndef MPRUD_FRONTENDS_C_ENVIRONMENT_H_
#define MPRUD_FRONTENDS_C_ENVIRONMENT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/os/device.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "core/placement/placement.h"
#include "core/verbs/address.h"
#include "frontends/c/key.h"
#include "frontends/c/values.h"

namespace mprud::library {

// Each is empty until someone has asked for it.
struct Defaults {
  // Changes only what was asked for.
  void ApplyTo(os::DeviceOptions& options) const;

  std::string device;
  std::vector<verbs::Gid> addresses;
  std::optional<uint32_t> paths;
  std::optional<uint32_t> standby;
  std::optional<uint32_t> mtu;
  std::optional<Duration> peer_timeout;
  std::optional<uint32_t> gid_index;
  std::optional<uint8_t> traffic_class;
  std::optional<uint8_t> service_level;
  std::optional<os::PriorityDscp> priority_dscp;
  std::optional<bool> ecn;
  std::optional<bool> relaxed_ordering;
  std::optional<uint32_t> rdma_port;
  std::optional<Placement> placement;
  std::optional<Duration> idle_after;  // Duration::max() for never.
  std::optional<uint32_t> cores;
  std::optional<bool> warnings;
  KeySource key;  // Only from settings. A file is read when the endpoint opens.
};

// Every MPRUD_* variable of this process, as "NAME=value".
std::vector<std::string> ListVariables();

// Fills in what `given` leaves open. A variable that it overrides is not read, so a bad one does no
// harm. An error names the variable with the bad value.
Result<Defaults> ReadDefaults(std::span<const std::string> variables, Defaults given = {});

// The same from an endpoint's settings, such as "tclass=104 ecn=off". An unknown name is an error.
Result<Defaults> ReadSettings(std::string_view settings, Defaults given);

// A sentence for each variable that means nothing, with the name that was probably meant.
std::vector<std::string> WarnOfUnknown(std::span<const std::string> variables = ListVariables());

// "NAME=value" as it may be printed: a secret's value is left out.
std::string ShowVariable(std::string_view variable);

// "10.0.0.1,fd00::1". An error begins with `source`, the name of the flag or variable.
Result<std::vector<verbs::Gid>> ParseAddresses(std::string_view source, std::string_view text);

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_ENVIRONMENT_H_
