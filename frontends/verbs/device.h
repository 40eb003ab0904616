// The device that programs see, `mprud0`, and its contexts.

#ifndef MPRUD_FRONTENDS_VERBS_DEVICE_H_
#define MPRUD_FRONTENDS_VERBS_DEVICE_H_

#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "frontends/verbs/adapter.h"

namespace mprud::preload {

// Vendors' libraries look behind a device to see whether it is theirs, and must find zeros.
struct PaddedDevice {
  ibv_device device;
  std::array<std::byte, 256> zeros;
};

ibv_device* TheDevice();
__be64 DeviceGuid();

// Null, with errno, if there is no endpoint to be had.
ibv_context* OpenContext();
void CloseContext(ibv_context* context);

Adapter& AdapterOf(ibv_context* context);
std::shared_ptr<Adapter> HoldAdapterOf(ibv_context* context);
AsyncEvents& EventsOf(ibv_context* context);

ibv_device_attr DescribeDevice();

// These return an errno. Programs of different ages have structs of different sizes.
int DescribePort(ibv_context* context, uint8_t port, ibv_port_attr* out, size_t size);
int DescribeSpeed(uint32_t port, uint64_t& out);  // In units of 100 Mb/s.
int DescribeGid(ibv_context* context, uint32_t port, uint32_t index, ibv_gid_entry& out);

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_DEVICE_H_
