// A GID that paths could start from, and how good it is.

#ifndef MPRUD_BACKENDS_IBVERBS_CHOICE_H_
#define MPRUD_BACKENDS_IBVERBS_CHOICE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backends/ibverbs/inventory.h"
#include "backends/ibverbs/nic.h"
#include "backends/os/interfaces.h"

namespace mprud::ibverbs {

// Best first. No router forwards those from kLinkLocal on.
enum class GidKind : uint8_t { kInfiniBand, kIpv4, kIpv6, kLinkLocal, kRoceV1, kLinkLocalRoceV1 };

struct Choice {
  bool is_last_resort() const { return kind >= GidKind::kLinkLocal; }

  FoundPort port;
  GidEntry entry;
  GidKind kind = GidKind::kInfiniBand;
  uint32_t mtu = 0;  // The port's, or less if the interface carries less.
  std::optional<os::Interface> interface;
};

// The port's GIDs, best first. With `gid_index`, only that one.
std::vector<Choice> RankGids(const FoundPort& port, std::optional<uint32_t> gid_index,
                             std::span<const os::Interface> interfaces);

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_CHOICE_H_
