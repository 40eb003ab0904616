// The NICs that NCCL is shown as its devices: RDMA ports, or else network interfaces for UDP.

#ifndef MPRUD_FRONTENDS_NCCL_NICS_H_
#define MPRUD_FRONTENDS_NCCL_NICS_H_

#include <mprud/mprud.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frontends/nccl/variables.h"

namespace mprud::nccl {

struct Nic {
  std::string name;  // "mlx5_0:1" or "eth0".
  bool is_rdma = false;
  bool is_infiniband = false;
  std::vector<std::string> addresses;  // Of one family.
  uint32_t mtu = 0;
  std::string pci_path;  // Empty if it is virtual.
  uint64_t guid = 0;
  int port = 0;
  int megabits_per_second = 0;

  // The NIC that shares its endpoint, and so carries its traffic if it dies.
  std::optional<size_t> partner;
};

// Never empty: it throws a Failure that says why there is none.
std::vector<Nic> FindNics(const Variables& variables);

// The part of that which makes NICs of RDMA ports, with the facts under `sys`.
std::vector<Nic> DescribeRdmaPorts(std::span<const mprud_device> devices,
                                   const std::filesystem::path& sys);

// Gives each the nearest other of its own kind and speed, if there is one.
void ChoosePartners(std::span<Nic> nics);

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_NICS_H_
