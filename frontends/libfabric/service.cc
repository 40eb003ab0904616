#include "frontends/libfabric/service.h"

#include <netdb.h>

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

namespace mprud::fabric {
namespace {

// getaddrinfo() would take the port 65537 for 1.
bool IsPortOutOfRange(std::string_view service) {
  uint16_t port = 0;
  return std::from_chars(service.begin(), service.end(), port).ec == std::errc::result_out_of_range;
}

// IPv4 comes first, as it does among the addresses that the library finds.
std::optional<Source> Resolve(const char* node, const char* service, uint64_t flags) {
  if (service != nullptr && IsPortOutOfRange(service)) return std::nullopt;
  for (const int family : {AF_INET, AF_INET6}) {
    const addrinfo hints = {.ai_flags = ((flags & FI_SOURCE) != 0 ? AI_PASSIVE : 0) |
                                        ((flags & FI_NUMERICHOST) != 0 ? AI_NUMERICHOST : 0),
                            .ai_family = family,
                            .ai_socktype = SOCK_DGRAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(node, service, &hints, &found) != 0) continue;
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
    Source place;
    char port[NI_MAXSERV];
    if (getnameinfo(found->ai_addr, found->ai_addrlen, place.address, sizeof place.address, port,
                    sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
      continue;
    }
    place.port = static_cast<uint16_t>(std::atoi(port));
    return place;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Source> Source::Of(const fi_info& info) {
  Source source;
  if (info.src_addr == nullptr || info.src_addrlen != sizeof source) return std::nullopt;
  std::memcpy(&source, info.src_addr, sizeof source);
  if (source.endpoint != 0 || source.address[sizeof source.address - 1] != '\0') {
    return std::nullopt;
  }
  return source;
}

std::optional<Source> FindSource(const char* node, const char* service, uint64_t flags) {
  std::optional<Source> source = Resolve(node, service, flags);
  const char* chosen = std::getenv("MPRUD_ADDRESS");
  if (source && node == nullptr && chosen != nullptr && *chosen != '\0') source->address[0] = '\0';
  return source;
}

std::optional<Name> FindDestination(const char* node, const char* service, uint64_t flags) {
  const std::optional<Source> place = Resolve(node, service, flags);
  if (!place) return std::nullopt;
  const std::string host = place->address;
  return Name::Pack("udp://[" + host + "]:" + std::to_string(place->port), 1);
}

}  // namespace mprud::fabric
