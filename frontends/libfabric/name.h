// What fi_getname() gives: a domain's MPRUD address and the number of an endpoint in it, packed
// into the 64 bytes that Open MPI allows.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_NAME_H_
#define MPRUD_FRONTENDS_LIBFABRIC_NAME_H_

#include <rdma/fabric.h>

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace mprud::fabric {

struct Name {
  // Nothing if the address is too long.
  static std::optional<Name> Pack(const std::string& address, uint16_t endpoint);

  // Nothing if these bytes are no name.
  std::optional<std::string> Address() const;

  std::string Describe() const;

  friend auto operator<=>(const Name&, const Name&) = default;

  uint16_t endpoint = 0;
  std::array<uint8_t, FI_NAME_MAX - 2> packed{};
};

static_assert(sizeof(Name) == FI_NAME_MAX);

// A name that its domain keeps, once, so that peers are compared as pointers. The last one frees
// the name, and so needs the domain's lock.
using Peer = std::shared_ptr<const Name>;

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_NAME_H_
