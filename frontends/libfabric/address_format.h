// How a program writes addresses: as names of the provider's, or as socket addresses. One of those
// stands for the only endpoint of the domain that receives UDP there.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_FORMAT_H_
#define MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_FORMAT_H_

#include <rdma/fabric.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "frontends/libfabric/name.h"
#include "frontends/libfabric/service.h"

namespace mprud::fabric {

class AddressFormat {
 public:
  // FI_FORMAT_UNSPEC, FI_SOCKADDR_IN or FI_SOCKADDR_IN6.
  explicit AddressFormat(uint32_t format);

  bool is_socket() const { return family_ != 0; }
  int family() const { return family_; }
  size_t size() const;

  // Each gives nothing if the bytes are something else.
  std::optional<Name> ReadName(const void* from) const;
  std::optional<Source> ReadSource(const void* from, size_t length) const;

  // As fi_getname() does: as much as fits, and the whole length.
  int Write(const Name& name, void* to, size_t* length) const;
  int Write(const Source& source, void* to, size_t* length) const;

 private:
  int family_ = 0;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_ADDRESS_FORMAT_H_
