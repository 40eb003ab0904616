// What the plugin reads of NCCL's variables. Where MPRUD has a variable for the same, that wins.

#ifndef MPRUD_FRONTENDS_NCCL_VARIABLES_H_
#define MPRUD_FRONTENDS_NCCL_VARIABLES_H_

#include <optional>
#include <string>
#include <string_view>

namespace mprud::nccl {

struct Variables {
  // Throws a Failure if one is malformed.
  static Variables Read();

  bool allows_rdma = true;
  std::string rdma_ports;  // As for the option `device`.
  std::string interfaces;  // For UDP, as for IsListed().
  std::optional<int> address_family;
  std::optional<int> gid_index;
  std::optional<int> traffic_class;
  std::optional<int> service_level;
  bool fails_over = true;
};

// Empty if it is not set.
std::string TextOf(const char* variable);
inline bool IsSet(const char* variable) { return !TextOf(variable).empty(); }

// `list` is as NCCL_SOCKET_IFNAME: prefixes with commas, led by = for whole names or ^ for others.
bool IsListed(std::string_view name, std::string_view list);

// Whether NCCL, as its variables are now, marks the receives of LL and LL128 from version 9 on.
bool MarksPolledReceives();

// Whether they now keep it from using those protocols at all.
bool UsesOnlySimple();

bool SendsMayUseLl();

// CUDA has been told to keep one queue, or to block. A copy of ours could then wait behind the very
// kernel that waits for it.
bool CopiesMayWaitForKernels();

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_VARIABLES_H_
