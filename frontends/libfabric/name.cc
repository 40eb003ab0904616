#include "frontends/libfabric/name.h"

#include <new>

#include "frontends/include/mprud/mprud.h"

namespace mprud::fabric {

std::optional<Name> Name::Pack(const std::string& address, uint16_t endpoint) {
  Name name = {.endpoint = endpoint};
  const int length = mprud_address_pack(address.c_str(), name.packed.data(), name.packed.size());
  if (length == MPRUD_ERR_DEVICE) throw std::bad_alloc();
  return length > 0 ? std::optional(name) : std::nullopt;
}

std::optional<std::string> Name::Address() const {
  char address[MPRUD_MAX_ADDRESS];
  const mprud_status status = mprud_address_unpack(packed.data(), packed.size(), address);
  if (status == MPRUD_ERR_DEVICE) throw std::bad_alloc();
  return status == MPRUD_OK ? std::optional<std::string>(address) : std::nullopt;
}

std::string Name::Describe() const {
  return Address().value_or("no address").append("#").append(std::to_string(endpoint));
}

}  // namespace mprud::fabric
