// Where an endpoint that was given no address receives, and which of a peer's addresses it tries.
//
// Which network two hosts share is known only when one of them connects. So a host with several
// receives on all of them, and offers peers the choice.

#ifndef MPRUD_BACKENDS_UDP_PRESENCE_H_
#define MPRUD_BACKENDS_UDP_PRESENCE_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/os/device.h"
#include "backends/os/interfaces.h"
#include "core/verbs/address.h"
#include "core/wire/endpoint_address.h"

namespace mprud::udp {

struct Presence {
  os::Candidate bound;              // An address, or the wildcard of a family.
  std::vector<verbs::Gid> offered;  // The likeliest to be reached first.
};

// The interface of the IPv4 default route. Empty if there is none, or the kernel does not say.
std::string FindDefaultRoute();

// `candidates` are a survey's, at least one.
Presence ChoosePresence(std::vector<os::Candidate> candidates,
                        std::span<const os::Interface> interfaces, std::string_view default_route);

// Those of a peer's offer that are worth trying from `bound`, best first, and at least one.
std::vector<Contact> OrderByReach(std::vector<Contact> offered, std::span<const verbs::Gid> bound,
                                  std::span<const os::Interface> interfaces);

}  // namespace mprud::udp

#endif  // MPRUD_BACKENDS_UDP_PRESENCE_H_
