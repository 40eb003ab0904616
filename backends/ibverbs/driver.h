// Where the drivers of some vendors depart from the usual, and no attribute of a device tells.

#ifndef MPRUD_BACKENDS_IBVERBS_DRIVER_H_
#define MPRUD_BACKENDS_IBVERBS_DRIVER_H_

#include <cstdint>

namespace mprud::ibverbs {

struct Driver {
  // What varies the UDP source port of UD datagrams, which switches hash to choose a route.
  enum class Entropy : uint8_t { kUnknown, kFlowLabel, kQueuePair, kNone };

  Entropy entropy = Entropy::kUnknown;
  bool is_software = false;
  bool clears_ecn = false;

  // It holds one lock while it makes an address handle, even to wait for a silent neighbour.
  bool makes_handles_in_turn = false;

  // To reset or destroy a queue pair, it visits every entry of that one's completion queues.
  bool walks_completion_queues = false;
};

// By ibv_device_attr::vendor_id, which is a PCI vendor for some and an IEEE number for others.
constexpr Driver DriverOf(uint32_t vendor) {
  switch (vendor) {
    case 0x02c9:  // NVIDIA, mlx5.
    case 0x19e5:  // Huawei, hns.
      return {.entropy = Driver::Entropy::kFlowLabel};
    case 0x8086:  // Intel, irdma.
      return {.entropy = Driver::Entropy::kNone};
    case 0x1dd8:  // AMD, ionic.
      return {.entropy = Driver::Entropy::kNone, .clears_ecn = true};
    case 0x14e4:  // Broadcom, bnxt_re.
      return {.makes_handles_in_turn = true, .walks_completion_queues = true};
    case 0xffffff:  // Soft-RoCE, rxe.
      return {.entropy = Driver::Entropy::kQueuePair, .is_software = true};
    default:
      return {};
  }
}

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_DRIVER_H_
