#include "frontends/libfabric/service.h"

#include <netdb.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/include/mprud/mprud.h"

namespace mprud::fabric {
namespace {

// getaddrinfo() would take the port 65537 for 1.
bool IsPortOutOfRange(std::string_view service) {
  uint16_t port = 0;
  return std::from_chars(service.begin(), service.end(), port).ec == std::errc::result_out_of_range;
}

// IPv4 comes first, as it does among the addresses that the library finds.
std::optional<Source> Resolve(const char* node, const char* service, uint64_t flags, int wanted) {
  if (service != nullptr && IsPortOutOfRange(service)) return std::nullopt;
  for (const int family : {AF_INET, AF_INET6}) {
    if (wanted != 0 && family != wanted) continue;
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

Source Source::Behind(const Name& name) {
  const std::string text = name.Address().value_or("");
  const size_t first = text.find_first_not_of("/[", text.find('/'));
  const size_t colon = text.rfind(':');
  Source place;
  if (first >= colon) return place;
  text.copy(place.address, std::min(std::min(text.find(']'), colon) - first, sizeof address - 1),
            first);
  std::from_chars(&text[colon + 1], text.data() + text.size(), place.port);
  return place;
}

std::optional<Name> Source::NameOfFirst() const {
  return Name::Pack("udp://[" + std::string(address) + "]:" + std::to_string(port), 1);
}

bool Source::Settle(int family) {
  const std::string_view host = address;
  if (!host.empty() && host != "0.0.0.0" && host != "::") return true;
  const mprud_endpoint_options options = {.struct_size = sizeof options,
                                          .settings = "warnings=off"};
  std::vector<mprud_device> devices(MPRUD_MAX_PATHS);
  const int count = mprud_list_devices(&options, devices.data(), MPRUD_MAX_PATHS);
  devices.resize(static_cast<size_t>(std::clamp<int>(count, 0, MPRUD_MAX_PATHS)));
  const auto found = std::ranges::find_if(devices, [family](const mprud_device& device) {
    const bool is_v6 = std::strchr(device.address, ':') != nullptr;
    return device.is_rdma == 0 && is_v6 == (family == AF_INET6);
  });
  if (found == devices.end()) return false;
  std::memcpy(address, found->address, sizeof found->address);
  return true;
}

std::optional<Source> FindPlace(const char* node, const char* service, uint64_t flags, int family) {
  std::optional<Source> place = Resolve(node, service, flags, family);
  const char* chosen = std::getenv("MPRUD_ADDRESS");
  const bool is_chosen = node == nullptr && chosen != nullptr && *chosen != '\0';
  if (place && is_chosen && (flags & FI_SOURCE) != 0) place->address[0] = '\0';
  return place;
}

}  // namespace mprud::fabric
