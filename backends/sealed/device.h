// A device that encrypts and authenticates all that another one carries; docs/security.md says how.
//
// It serves one endpoint, whose configuration must have passed through Configure(). Memory is
// registered with the device below, and all of it must be memory that the processor can reach.

#ifndef MPRUD_BACKENDS_SEALED_DEVICE_H_
#define MPRUD_BACKENDS_SEALED_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "backends/sealed/options.h"
#include "core/base/result.h"
#include "core/verbs/device.h"
#include "core/verbs/seals.h"

namespace mprud::sealed {

// Of a port. The longest request with its trailer must fit.
inline constexpr uint32_t kLeastPortMtu = 512;

class Device : public verbs::Device, public verbs::Seals {
 public:
  // For an EndpointConfig, whose `mtu` comes to count the seal.
  template <typename Config>
  Status Configure(Config& config) {
    config.seals = this;
    return LeaveRoom(config.mtu);
  }

 private:
  static Status LeaveRoom(std::optional<uint32_t>& mtu);
};

// `below` must outlive it.
Result<std::unique_ptr<Device>> Wrap(verbs::Device& below, Options options);

}  // namespace mprud::sealed

#endif  // MPRUD_BACKENDS_SEALED_DEVICE_H_
