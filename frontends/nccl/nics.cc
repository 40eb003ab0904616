#include "frontends/nccl/nics.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <mprud/mprud.hpp>
#include <tuple>
#include <utility>

#include "frontends/nccl/log.h"

namespace mprud::nccl {
namespace {

namespace fs = std::filesystem;

// What NCCL assumes of an interface that tells no speed.
constexpr int kUnknownMegabits = 10'000;

// So many of two NICs fit a handle.
constexpr size_t kMostIpv4Addresses = 4;
constexpr size_t kMostIpv6Addresses = 2;

int FamilyOf(std::string_view address) {
  return address.find(':') == std::string_view::npos ? AF_INET : AF_INET6;
}

std::string FirstLineOf(const fs::path& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream, line);
  return line;
}

int MegabitsIn(const fs::path& file, double unit) {
  const double megabits = std::strtod(FirstLineOf(file).c_str(), nullptr) * unit;
  return megabits >= 1 && megabits < 1e9 ? static_cast<int>(megabits) : kUnknownMegabits;
}

std::string PciPathOf(const fs::path& folder) {
  std::error_code is_virtual;
  return fs::canonical(folder / "device", is_virtual).string();
}

Nic DescribeRdmaPort(const mprud_device& device, const fs::path& sys) {
  Nic nic{.name = device.name, .is_rdma = true, .addresses = {device.address}, .mtu = device.mtu};
  const size_t colon = nic.name.rfind(':');
  nic.port = colon == std::string::npos ? 1 : std::atoi(&nic.name[colon + 1]);
  const fs::path folder = sys / "class/infiniband" / nic.name.substr(0, colon);
  const fs::path port = folder / "ports" / std::to_string(nic.port);
  std::string guid = FirstLineOf(folder / "node_guid");
  std::erase(guid, ':');
  nic.guid = std::strtoull(guid.c_str(), nullptr, 16);
  nic.pci_path = PciPathOf(folder);
  nic.megabits_per_second = MegabitsIn(port / "rate", 1000);
  nic.is_infiniband = FirstLineOf(port / "link_layer") == "InfiniBand";
  return nic;
}

std::map<std::string, std::string> ListInterfacesByAddress() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::map<std::string, std::string> names;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* address = entry->ifa_addr;
    if (address == nullptr) continue;
    const void* bytes = &reinterpret_cast<const sockaddr_in*>(address)->sin_addr;
    if (address->sa_family == AF_INET6) {
      bytes = &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr;
    }
    char text[INET6_ADDRSTRLEN];
    if (inet_ntop(address->sa_family, bytes, text, sizeof text) != nullptr) {
      names.emplace(text, entry->ifa_name);
    }
  }
  return names;
}

// One for each address. Without a name, an address is its own.
std::vector<Nic> DescribeAddresses(std::span<const mprud_device> devices) {
  const std::map<std::string, std::string> names = ListInterfacesByAddress();
  std::vector<Nic> nics;
  for (const mprud_device& device : devices) {
    const auto found = names.find(device.address);
    const std::string name = found != names.end() ? found->second : device.address;
    const fs::path folder = fs::path("/sys/class/net") / name.substr(0, name.find(':'));
    nics.push_back({.name = name,
                    .addresses = {device.address},
                    .mtu = device.mtu,
                    .pci_path = PciPathOf(folder),
                    .guid = nics.size(),
                    .megabits_per_second = MegabitsIn(folder / "speed", 1)});
  }
  return nics;
}

// The first address of each interface on the list, as far as they are of one family.
std::vector<Nic> KeepListed(std::span<const Nic> all, std::string_view list,
                            std::optional<int> family) {
  std::vector<Nic> kept;
  for (const Nic& nic : all) {
    const int own = FamilyOf(nic.addresses.front());
    if (!IsListed(nic.name, list) || family.value_or(own) != own) continue;
    family = own;
    if (std::ranges::count(kept, nic.name, &Nic::name) == 0) kept.push_back(nic);
  }
  return kept;
}

std::vector<Nic> ChooseInterfaces(std::span<const mprud_device> devices,
                                  const Variables& variables) {
  std::vector<Nic> all = DescribeAddresses(devices);
  if (IsSet("MPRUD_ADDRESS")) {
    for (auto nic = all.begin(); nic != all.end(); ++nic) {
      // NCCL takes devices of one name for one.
      if (std::ranges::find(all, nic->name, &Nic::name) != nic) nic->name = nic->addresses.front();
    }
    return all;
  }
  // Without a list, NCCL's own sockets choose in this order.
  std::vector<std::string_view> lists = {"ib", "^docker,lo,virbr", "docker", "lo", "virbr"};
  if (!variables.interfaces.empty()) lists = {variables.interfaces};
  for (const std::string_view list : lists) {
    std::vector<Nic> kept = KeepListed(all, list, variables.address_family);
    if (!kept.empty()) return kept;
  }
  std::string known;
  for (const Nic& nic : all) known += fmt::format(" {} ({})", nic.name, nic.addresses.front());
  throw Failure(Outcome::kInvalidUsage,
                fmt::format("no running interface suits NCCL_SOCKET_IFNAME='{}' and "
                            "NCCL_SOCKET_FAMILY; this host has{}",
                            variables.interfaces, known));
}

std::vector<mprud_device> ListAllowed(const Variables& variables) {
  if (!variables.allows_rdma) return ListDevices({.device = "udp"});
  if (variables.rdma_ports.empty() && !variables.gid_index) return ListDevices();
  const std::string settings =
      variables.gid_index ? fmt::format("gid_index={}", *variables.gid_index) : "";
  try {
    return ListDevices({.device = variables.rdma_ports.c_str(), .settings = settings.c_str()});
  } catch (const v1::Error& error) {
    // NCCL too goes on with sockets, and many images set these whatever the host has.
    std::vector<mprud_device> devices = ListDevices({.device = "udp"});
    if (TextOf("MPRUD_DEVICE") != "udp") {
      Warn(
          fmt::format("running over UDP, since NCCL_IB_HCA and NCCL_IB_GID_INDEX leave no RDMA "
                      "port: {}",
                      error.what()));
    }
    return devices;
  }
}

auto KindOf(const Nic& nic) {
  return std::tuple(nic.is_infiniband, nic.mtu, nic.megabits_per_second,
                    FamilyOf(nic.addresses.front()));
}

ptrdiff_t CountCommonBridges(const fs::path& one, const fs::path& other) {
  return std::distance(one.begin(),
                       std::mismatch(one.begin(), one.end(), other.begin(), other.end()).first);
}

}  // namespace

std::vector<Nic> DescribeRdmaPorts(std::span<const mprud_device> devices, const fs::path& sys) {
  std::vector<Nic> nics;
  for (const mprud_device& device : devices) {
    if (device.is_rdma == 0) continue;
    const auto nic = std::ranges::find(nics, std::string_view(device.name), &Nic::name);
    const int family = FamilyOf(device.address);
    if (nic == nics.end()) {
      nics.push_back(DescribeRdmaPort(device, sys));
    } else if (family == FamilyOf(nic->addresses.front()) &&
               nic->addresses.size() <
                   (family == AF_INET ? kMostIpv4Addresses : kMostIpv6Addresses)) {
      nic->addresses.emplace_back(device.address);
    }
  }
  // Hosts that are alike then number their NICs alike, which keeps a ring on its rail.
  std::ranges::sort(nics, {}, [](const Nic& nic) { return std::tie(nic.pci_path, nic.name); });
  return nics;
}

void ChoosePartners(std::span<Nic> nics) {
  for (size_t own = 0; own < nics.size(); ++own) {
    // Among equals, 0 and 1 take each other, 2 and 3, and so on.
    const auto distance = [&](size_t other) {
      return std::pair(-CountCommonBridges(nics[own].pci_path, nics[other].pci_path), own ^ other);
    };
    std::optional<size_t>& partner = nics[own].partner;
    for (size_t other = 0; other < nics.size(); ++other) {
      if (other == own || KindOf(nics[other]) != KindOf(nics[own])) continue;
      if (!partner || distance(other) < distance(*partner)) partner = other;
    }
  }
}

std::vector<Nic> FindNics(const Variables& variables) {
  const std::vector<mprud_device> devices = ListAllowed(variables);
  std::vector<Nic> nics = DescribeRdmaPorts(devices, "/sys");
  if (nics.empty()) nics = ChooseInterfaces(devices, variables);
  if (variables.fails_over) ChoosePartners(nics);
  return nics;
}

}  // namespace mprud::nccl
