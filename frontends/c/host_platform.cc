// The library's platform on a host: a real device, chosen by the options and by MPRUD_* variables.

#include <fmt/core.h>
#include <poll.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backends/open/open.h"
#include "backends/os/clock.h"
#include "backends/os/interfaces.h"
#include "backends/os/locked_memory.h"
#include "backends/os/sleep.h"
#include "backends/udp/presence.h"
#include "backends/udp/udp.h"
#include "core/wire/format.h"
#include "frontends/c/environment.h"
#include "frontends/c/platform.h"
#include "frontends/c/pools.h"

namespace mprud::library {
namespace {

using backends::Backend;

// About what it costs to sleep and be woken.
constexpr Duration kPatience = std::chrono::microseconds(20);

class HostPlatform final : public Platform {
 public:
  struct Shape {
    Backend backend;
    uint32_t paths;
    uint32_t pins;
    bool busy_poll;
    std::optional<uint32_t> mtu;
    std::optional<Duration> peer_timeout;
    std::vector<verbs::Gid> offered;  // Over UDP, if no address was named.
    std::vector<os::Interface> interfaces;
  };

  HostPlatform(std::unique_ptr<os::Device> device, os::Bell bell, Shape shape)
      : device_(std::move(device)), shape_(std::move(shape)), bell_(std::move(bell)) {}

  verbs::Device& device() override { return *device_; }
  Scheme scheme() const override {
    return shape_.backend == Backend::kUdp ? Scheme::kUdp : Scheme::kRdma;
  }

  Result<std::unique_ptr<Endpoint>> CreateEndpoint(EndpointConfig config) override {
    config.paths = shape_.paths;
    config.mtu = shape_.mtu;
    config.peer_timeout = shape_.peer_timeout.value_or(config.peer_timeout);
    return CreateSharedEndpoint(*device_, shape_.pins,
                                shape_.pins > 0 ? os::RaiseMemlockLimit() : std::nullopt, config);
  }

  std::vector<Contact> Publish(std::vector<Contact> own) const override {
    if (shape_.offered.empty()) return own;
    std::vector<Contact> contacts(shape_.offered.size(), own.front());
    for (size_t i = 0; i < contacts.size(); ++i) contacts[i].address.gid = shape_.offered[i];
    if (contacts.size() > 1) contacts.push_back(own.front());
    return contacts;
  }

  std::vector<Contact> OrderByReach(std::vector<Contact> offered) const override {
    std::vector<verbs::Gid> bound;
    for (const verbs::PortInfo& port : device_->info().ports) {
      bound.push_back(port.addresses.front().gid);
    }
    return udp::OrderByReach(std::move(offered), bound, shape_.interfaces);
  }

  void SetTrafficClass(uint8_t priority, uint8_t traffic_class) override {
    device_->traffic_classes().Set(priority, traffic_class);
  }

  Time Now() override { return os::Now(); }
  Duration patience() const override { return shape_.busy_poll ? Duration::max() : kPatience; }
  void Wake() override { bell_.Ring(); }

  void Wait(Time until) override {
    if (until <= Now() || !device_->Arm()) return;
    std::array<pollfd, 2> watched{
        {{bell_.descriptor(), POLLIN, 0}, {device_->descriptor(), POLLIN, 0}}};
    os::SleepOnEvents(watched, until);
    if (watched[0].revents != 0) bell_.Silence();
  }

  Result<uint64_t> Random() override {
    uint64_t value = 0;
    while (value == 0) {
      if (getrandom(&value, sizeof(value), 0) < 0 && errno != EINTR) {
        return Error{Code::kDeviceFailure,
                     fmt::format("getrandom() failed: {}; allow it", std::strerror(errno))};
      }
    }
    return value;
  }

 private:
  std::unique_ptr<os::Device> device_;
  Shape shape_;
  os::Bell bell_;
};

// This and the next are all that the library ever prints.
void WarnOfUnknownVariables() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (const std::string& warning : WarnOfUnknown()) {
      std::fprintf(stderr, "mprud: warning: %s\n", warning.c_str());
    }
  });
}

void WarnOfOneRoute(const std::string& warning) {
  static std::once_flag once;
  if (warning.empty()) return;
  std::call_once(once, [&] { std::fprintf(stderr, "mprud: warning: %s\n", warning.c_str()); });
}

Result<Defaults> Choose(const PlatformOptions& options) {
  Defaults given{.device = std::string(options.device)};
  if (options.paths != 0) given.paths = options.paths;
  if (options.mtu != 0) given.mtu = options.mtu;
  if (options.peer_timeout_ms != 0) {
    given.peer_timeout = std::chrono::milliseconds(options.peer_timeout_ms);
  }
  if (!options.addresses.empty()) {
    auto addresses = ParseAddresses("the option `addresses`", options.addresses);
    if (!addresses.ok()) return addresses.error();
    given.addresses = *std::move(addresses);
  }
  return ReadDefaults(ListVariables(), std::move(given));
}

// The device falls back to any free port, which no peer would know of.
Status CheckPort(const verbs::DeviceInfo& info, uint16_t wanted) {
  for (const verbs::PortInfo& port : info.ports) {
    if (wanted == 0 || port.addresses.front().lid == wanted) continue;
    return Error{Code::kDeviceFailure,
                 fmt::format("UDP port {} of {} is taken or needs privilege; choose another",
                             wanted, os::FormatGid(port.addresses.front().gid))};
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Platform>> OpenPlatform(const PlatformOptions& options) {
  WarnOfUnknownVariables();
  const Result<Defaults> chosen = Choose(options);
  if (!chosen.ok()) return chosen.error();
  os::DeviceOptions wanted{.udp_port = options.port, .can_sleep = !options.busy_poll};
  chosen->ApplyTo(wanted);
  const Result<backends::Choices> choices = backends::Choose(wanted);
  if (!choices.ok()) return choices.error();
  const Backend backend = choices->best();
  std::vector<os::Candidate> own = backend == Backend::kUdp ? choices->udp : choices->rdma;
  std::vector<os::Interface> interfaces = os::ListInterfaces();
  udp::Presence presence;
  if (backend == Backend::kUdp && wanted.addresses.empty()) {
    presence = udp::ChoosePresence(own, interfaces, udp::FindDefaultRoute());
    own = {presence.bound};
  }
  own.resize(std::min<size_t>(own.size(), wire::kMaxPaths));
  wanted.addresses.clear();
  for (const os::Candidate& candidate : own) wanted.addresses.push_back(candidate.gid);

  Result<std::unique_ptr<os::Device>> device =
      backend == Backend::kUdp ? udp::OpenOn(own, wanted) : backends::Open(backend, wanted);
  if (!device.ok()) return device.error();
  if (backend == Backend::kUdp) {
    if (Status status = CheckPort((*device)->info(), options.port); !status.ok()) {
      return status.error();
    }
  }
  const uint32_t paths =
      chosen->paths.value_or(backends::DefaultPaths(static_cast<uint32_t>(own.size())));
  if (paths > 1) WarnOfOneRoute(choices->one_route);
  os::Bell bell;
  if (bell.descriptor() < 0) {
    const int error = errno;
    return Error{Code::kDeviceFailure, fmt::format("eventfd() failed: {}{}", std::strerror(error),
                                                   error == EMFILE ? "; raise `ulimit -n`" : "")};
  }
  auto platform = std::make_unique<HostPlatform>(
      *std::move(device), std::move(bell),
      HostPlatform::Shape{backend, paths, backends::CountPins(backend, own), options.busy_poll,
                          chosen->mtu, chosen->peer_timeout, std::move(presence.offered),
                          std::move(interfaces)});
  return {std::move(platform)};
}

}  // namespace mprud::library
