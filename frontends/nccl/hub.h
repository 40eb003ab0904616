// An endpoint, and all else that the comms on one device share. It lasts while any of them does.

#ifndef MPRUD_FRONTENDS_NCCL_HUB_H_
#define MPRUD_FRONTENDS_NCCL_HUB_H_

#include <mprud/mprud.hpp>
#include <string>

#include "frontends/nccl/bounce.h"
#include "frontends/nccl/registry.h"
#include "frontends/nccl/switchboard.h"
#include "frontends/nccl/traffic.h"

namespace mprud::nccl {

struct Hub {
  static constexpr uint32_t kMostComms = 16384;

  // An idle NCCL calls nothing, so acknowledgements and repairs need the engine.
  Hub(const std::string& device, const std::string& addresses, const std::string& settings,
      uint32_t receiver_flags)
      : endpoint({.flags = MPRUD_ENGINE_THREAD,
                  .device = device.c_str(),
                  .addresses = addresses.c_str(),
                  .max_connections = kMostComms,
                  .max_operations = 2 * Traffic::kMostOperations + Switchboard::kMostNotes,
                  .settings = settings.c_str(),
                  .adapter = "nccl"}),
        switchboard(endpoint, receiver_flags) {}

  v1::Endpoint endpoint;
  Registry registry{endpoint};
  BouncePool bounce_pool{endpoint};

  // Apart, so that receives can never take the room of the sends that others wait for.
  Traffic sends{endpoint};
  Traffic receives{endpoint};

  Switchboard switchboard;
};

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_HUB_H_
