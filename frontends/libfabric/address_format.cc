#include "frontends/libfabric/address_format.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

namespace mprud::fabric {
namespace {

union SocketAddress {
  void* host(int family) {
    return family == AF_INET ? static_cast<void*>(&v4.sin_addr) : &v6.sin6_addr;
  }

  sockaddr_in6 v6;
  sockaddr_in v4;  // Its family and port lie where the other's do.
};

int CopyOut(const void* from, size_t size, void* to, size_t* length) {
  const size_t room = std::exchange(*length, size);
  if (room > 0) std::memcpy(to, from, std::min(room, size));
  return room < size ? -FI_ETOOSMALL : 0;
}

}  // namespace

AddressFormat::AddressFormat(uint32_t format) {
  if (format == FI_SOCKADDR_IN) family_ = AF_INET;
  if (format == FI_SOCKADDR_IN6) family_ = AF_INET6;
}

size_t AddressFormat::size() const {
  if (!is_socket()) return sizeof(Name);
  return family_ == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

std::optional<Name> AddressFormat::ReadName(const void* from) const {
  if (is_socket()) {
    const std::optional<Source> place = ReadSource(from, size());
    return place ? place->NameOfFirst() : std::nullopt;
  }
  Name name;
  std::memcpy(&name, from, sizeof name);
  return name.Address() ? std::optional(name) : std::nullopt;
}

std::optional<Source> AddressFormat::ReadSource(const void* from, size_t length) const {
  if (from == nullptr || length != size()) return std::nullopt;
  Source source;
  if (!is_socket()) {
    std::memcpy(&source, from, sizeof source);
    const bool is_good = source.endpoint == 0 && source.address[sizeof source.address - 1] == '\0';
    return is_good ? std::optional(source) : std::nullopt;
  }
  SocketAddress socket{};
  std::memcpy(&socket, from, length);
  if (socket.v6.sin6_family != family_) return std::nullopt;
  source.port = ntohs(socket.v6.sin6_port);
  inet_ntop(family_, socket.host(family_), source.address, sizeof source.address);
  return source;
}

int AddressFormat::Write(const Name& name, void* to, size_t* length) const {
  if (!is_socket()) return CopyOut(&name, sizeof name, to, length);
  return Write(Source::Behind(name), to, length);
}

int AddressFormat::Write(const Source& source, void* to, size_t* length) const {
  static_assert(sizeof(Source) == sizeof(Name));
  if (!is_socket()) return CopyOut(&source, sizeof source, to, length);
  SocketAddress socket{};
  socket.v6.sin6_family = static_cast<sa_family_t>(family_);
  socket.v6.sin6_port = htons(source.port);
  inet_pton(family_, source.address, socket.host(family_));
  return CopyOut(&socket, size(), to, length);
}

}  // namespace mprud::fabric
