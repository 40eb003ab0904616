// Endpoints with pools that leave room under the memlock limit.

#ifndef MPRUD_FRONTENDS_C_POOLS_H_
#define MPRUD_FRONTENDS_C_POOLS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "core/base/result.h"
#include "core/transport/config.h"
#include "core/transport/endpoint.h"
#include "core/verbs/device.h"

namespace mprud::library {

// Sets the pools' sizes in `config`, whose paths and MTU are given. `pins` is how many times over
// the device pins what is registered, and `limit` the memlock limit. `bulk_connections` is how many
// need lanes at once, or zero for many.
Result<std::unique_ptr<Endpoint>> CreateWithinLimit(verbs::Device& device, uint32_t pins,
                                                    std::optional<size_t> limit,
                                                    uint32_t bulk_connections,
                                                    EndpointConfig& config);

// Slow. How many more bytes can be registered. SIZE_MAX if nothing limits it.
size_t RoomToRegister(uint32_t pins, std::optional<size_t> limit);

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_POOLS_H_
