// This host's IP addresses, and addresses as text.

#ifndef MPRUD_BACKENDS_OS_INTERFACES_H_
#define MPRUD_BACKENDS_OS_INTERFACES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/verbs/address.h"

namespace mprud::os {

// One address of a network interface.
struct Interface {
  std::string name;
  verbs::Gid gid{};
  uint8_t prefix_bits = 128;  // Counted in the GID: 10.0.0.1/24 has 120.
  uint32_t mtu = 0;           // Of an IP packet.
  bool running = false;       // Up, with a carrier.
  bool loopback = false;
  bool has_neighbours = true;  // A tunnel or a dummy has none.
};

// Slow. In the kernel's order.
Result<std::vector<Interface>> FindInterfaces();

// The same, and none if the system does not say.
std::vector<Interface> ListInterfaces();

// Dotted IPv4, or IPv6. No names.
std::optional<verbs::Gid> ParseGid(std::string_view text);
std::string FormatGid(const verbs::Gid& gid);

// 169.254.0.0/16 or fe80::/10, which no router forwards.
bool IsLinkLocal(const verbs::Gid& gid);

// 127.0.0.0/8 or ::1.
bool IsLoopback(const verbs::Gid& gid);

// Neither a wildcard, nor a multicast group, nor the broadcast address.
bool IsUnicast(const verbs::Gid& gid);

bool InSubnet(const verbs::Gid& a, const verbs::Gid& b, uint32_t prefix_bits);

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_INTERFACES_H_
