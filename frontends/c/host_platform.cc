// The library's platform on a host: a real device, chosen by the options and by MPRUD_* variables.

#include <fmt/core.h>
#include <fmt/format.h>
#include <netdb.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backends/cuda/copier.h"
#include "backends/cuda/gpu.h"
#include "backends/open/open.h"
#include "backends/os/clock.h"
#include "backends/os/interfaces.h"
#include "backends/os/locked_memory.h"
#include "backends/os/random.h"
#include "backends/os/sleep.h"
#include "backends/os/socket_address.h"
#include "backends/os/system_error.h"
#include "backends/sealed/device.h"
#include "backends/udp/presence.h"
#include "backends/udp/udp.h"
#include "core/text/text.h"
#include "core/wire/format.h"
#include "frontends/c/environment.h"
#include "frontends/c/huge_heap.h"
#include "frontends/c/platform.h"
#include "frontends/c/pools.h"

namespace mprud::library {
namespace {

using backends::Backend;

// About what it costs to sleep and be woken.
constexpr Duration kPatience = std::chrono::microseconds(20);

bool IsIpv4(const verbs::Gid& gid) { return verbs::Ipv4FromGid(gid).has_value(); }

// A second core speeds up a NIC's endpoint. A device made of software needs it for the kernel.
uint32_t ChooseCores(const Defaults& chosen, const verbs::DeviceInfo& info) {
  return std::min(chosen.cores.value_or(info.batch_bytes == 0 ? 2 : 1), os::CountCores());
}

void WarnOfStaging(const Error& why) {
  static std::once_flag once;
  std::call_once(once, [&] {
    std::fprintf(stderr, "mprud: warning: GPU memory is copied through the host's, since %s\n",
                 why.message.c_str());
  });
}

class HostPlatform final : public Platform {
 public:
  struct Shape {
    Backend backend;
    uint32_t pins;
    bool busy_poll;
    uint32_t bulk_connections;
    Defaults chosen;
    std::vector<verbs::Gid> offered;  // Over UDP, if no address was named.
    std::vector<os::Interface> interfaces;
  };

  HostPlatform(std::unique_ptr<os::Device> device, os::Bell bell, Shape shape)
      : device_(std::move(device)), shape_(std::move(shape)), bell_(std::move(bell)) {
    if (cores_ > 1) device_->Hire(copier_);
  }

  // Before the endpoint is made.
  Status Seal(std::string key) {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    std::string host = name.data();
    for (const verbs::Gid& gid : shape_.offered) host += " " + os::FormatGid(gid);
    auto wrapped = sealed::Wrap(*device_, {std::move(key), std::move(host), os::DrawSecret});
    if (!wrapped.ok()) return wrapped.error();
    sealed_ = *std::move(wrapped);
    return {};
  }

  verbs::Device& device() override {
    return sealed_ != nullptr ? static_cast<verbs::Device&>(*sealed_) : *device_;
  }
  Scheme scheme() const override {
    return shape_.backend == Backend::kUdp ? Scheme::kUdp : Scheme::kRdma;
  }

  Result<std::unique_ptr<Endpoint>> CreateEndpoint(EndpointConfig config) override {
    Apply(shape_.chosen, config);
    config.copier = &copier_;
    config.memory = &heap_;
    config.secrets = os::DrawSecret;
    const Status status = sealed_ != nullptr ? sealed_->Configure(config) : Status();
    if (!status.ok()) return status.error();
    auto made = CreateWithinLimit(device(), shape_.pins, memlock_, shape_.bulk_connections, config);
    if (made.ok()) endpoint_ = made->get();
    return made;
  }

  Result<std::unique_ptr<verbs::MemoryRegion>> RegisterGpu(std::span<const std::byte> bytes,
                                                           verbs::Access access) override {
    auto registered = copier_.Register(*device_, bytes, access, /*must_stage=*/sealed_ != nullptr);
    if (!registered.ok()) return registered.error();
    if (sealed_ != nullptr) {
      registered->direct = Error{Code::kDeviceFailure, "with a key the processor encrypts it"};
    }
    if (!registered->direct.ok() && device_->may_reach_gpus() &&
        shape_.chosen.warnings.value_or(true)) {
      WarnOfStaging(registered->direct.error());
    }
    return std::move(registered->region);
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

  Result<verbs::Gid> LookUp(const std::string& host) const override {
    const bool is_ipv4 = IsIpv4(device_->info().ports.front().addresses.front().gid);
    const addrinfo wanted{.ai_family = is_ipv4 ? AF_INET : AF_INET6, .ai_socktype = SOCK_DGRAM};
    addrinfo* found = nullptr;
    if (const int error = getaddrinfo(host.c_str(), nullptr, &wanted, &found)) {
      return Error{Code::kInvalidArgument,
                   fmt::format("cannot find an IPv{} address of the host {}: {}; check the name",
                               is_ipv4 ? 4 : 6, Quote(host), gai_strerror(error))};
    }
    os::SocketAddress address{};
    std::memcpy(&address, found->ai_addr, std::min<size_t>(found->ai_addrlen, sizeof address));
    freeaddrinfo(found);
    return address.gid();
  }

  size_t RoomToRegister() const override { return library::RoomToRegister(shape_.pins, memlock_); }

  Time Now() override { return os::Now(); }
  Duration patience() const override { return shape_.busy_poll ? Duration::max() : kPatience; }
  void Wake() override { bell_.Ring(); }

  void Wait(Time until) override {
    if (until <= Now() || !device_->Arm()) return;
    endpoint_->Rest(Now());
    std::array<pollfd, 2> watched{
        {{bell_.descriptor(), POLLIN, 0}, {device_->descriptor(), POLLIN, 0}}};
    os::SleepOnEvents(watched, until);
    if (watched[0].revents != 0) bell_.Silence();
  }

  Result<std::vector<int>> Watch() override {
    if (!timer_.valid()) timer_ = os::Descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    if (!timer_.valid()) return os::Cannot("make a timer", errno);
    if (shape_.busy_poll) return std::vector{timer_.get()};
    return std::vector{timer_.get(), device_->descriptor()};
  }

  // Deadlines move with every message, and setting the timer takes a system call. So one that is
  // set too early is left to ring in vain.
  void Arm(Time until) override {
    const Time now = Now();
    if (until <= now || !device_->Arm()) until = now;
    if (until > now) endpoint_->Rest(now);
    if (rings_at_ <= until && (rings_at_ > now || until == now)) return;
    rings_at_ = until;
    itimerspec setting{};
    if (until != kNever) {
      const auto seconds = std::chrono::floor<std::chrono::seconds>(until.time_since_epoch());
      setting.it_value = {seconds.count(), (until.time_since_epoch() - seconds).count()};
    }
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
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
  std::unique_ptr<sealed::Device> sealed_;  // In front of it, if there is a key.
  Shape shape_;
  uint32_t cores_ = ChooseCores(shape_.chosen, device_->info());
  cuda::GpuCopier copier_{cores_};
  HugeHeap heap_;
  std::optional<size_t> memlock_ = shape_.pins > 0 ? os::RaiseMemlockLimit() : std::nullopt;
  os::Bell bell_;
  os::Descriptor timer_;
  Time rings_at_ = kNever;
  Endpoint* endpoint_ = nullptr;
};

// Each warning is printed once in a process.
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

// What the options and the variables come to.
struct Decision {
  Defaults chosen;
  os::DeviceOptions wanted;
  std::optional<verbs::Gid> wildcard;  // In place of addresses in `wanted`.
  backends::Choices choices;
};

Result<Defaults> ReadOptions(const PlatformOptions& options) {
  Defaults given = options.given;
  if (const auto gid = os::ParseGid(Trim(options.addresses)); gid && verbs::IsWildcard(*gid)) {
    given.addresses = {*gid};
  } else if (!options.addresses.empty()) {
    auto addresses = ParseAddresses("the option `addresses`", options.addresses);
    if (!addresses.ok()) return addresses.error();
    given.addresses = *std::move(addresses);
  }
  return ReadDefaults(ListVariables(), std::move(given));
}

Result<Decision> Decide(const PlatformOptions& options) {
  const Result<Defaults> chosen = ReadOptions(options);
  if (!chosen.ok() || chosen->warnings.value_or(true)) WarnOfUnknownVariables();
  if (!chosen.ok()) return chosen.error();
  os::DeviceOptions wanted{.udp_port = options.port, .can_sleep = !options.busy_poll};
  chosen->ApplyTo(wanted);
  if (chosen->placement == Placement::kReverse) wanted.relaxed_ordering = false;
  std::optional<verbs::Gid> wildcard;
  if (!wanted.addresses.empty() && verbs::IsWildcard(wanted.addresses.front())) {
    if (!backends::Allows(wanted, Backend::kUdp)) {
      return Error{
          Code::kInvalidArgument,
          "an RDMA device cannot receive on a wildcard; leave `addresses` out, or use udp"};
    }
    wildcard = std::exchange(wanted.addresses, {}).front();
    wanted.name = "udp";
  }
  const bool has_key = !chosen->key.empty() || !KeySource::OfVariables().empty();
  Result<backends::Choices> choices = backends::Choose(wanted, has_key);
  if (!choices.ok()) return choices.error();
  if (wildcard) {
    std::erase_if(choices->udp, [&](auto& one) { return IsIpv4(one.gid) != IsIpv4(*wildcard); });
    if (choices->udp.empty()) {
      return Error{Code::kDeviceFailure,
                   fmt::format("no running interface has an address for {}; bring one up",
                               os::FormatGid(*wildcard))};
    }
  }
  return Decision{*chosen, std::move(wanted), wildcard, *std::move(choices)};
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
  Result<Decision> decision = Decide(options);
  if (!decision.ok()) return decision.error();
  auto& [chosen, wanted, wildcard, choices] = *decision;
  const Result<std::optional<std::string>> key =
      ReadKey(chosen.key.empty() ? KeySource::OfVariables() : chosen.key);
  if (!key.ok()) return key.error();
  const Backend backend = choices.best();
  std::vector<os::Candidate> own = backend == Backend::kUdp ? choices.udp : choices.rdma;
  std::vector<os::Interface> interfaces = os::ListInterfaces();
  udp::Presence presence;
  if (backend == Backend::kUdp && wanted.addresses.empty()) {
    presence = udp::ChoosePresence(own, interfaces, udp::FindDefaultRoute());
    own = {wildcard ? os::Candidate{.gid = *wildcard, .mtu = presence.bound.mtu} : presence.bound};
  }
  own.resize(std::min<size_t>(own.size(), wire::kMaxPaths));
  wanted.addresses.clear();
  for (const os::Candidate& candidate : own) wanted.addresses.push_back(candidate.gid);

  Result<std::unique_ptr<os::Device>> device =
      backend == Backend::kUdp ? udp::OpenOn(own, wanted) : backends::Open(backend, wanted);
  if (!device.ok()) return device.error();
  if (backend == Backend::kUdp && !options.port_if_free) {
    if (Status status = CheckPort((*device)->info(), options.port); !status.ok()) {
      return status.error();
    }
  }
  if (!chosen.paths) {
    chosen.paths =
        backends::DefaultPaths(own.size(), std::ranges::all_of(own, &os::Candidate::spreads));
  }
  if (chosen.paths > 1U && chosen.warnings.value_or(true)) WarnOfOneRoute(choices.one_route);
  os::Bell bell;
  if (bell.descriptor() < 0) return os::Cannot("make an eventfd", errno);
  auto platform = std::make_unique<HostPlatform>(
      *std::move(device), std::move(bell),
      HostPlatform::Shape{backend, backends::CountPins(backend, own), options.busy_poll,
                          options.bulk_connections, std::move(chosen), std::move(presence.offered),
                          std::move(interfaces)});
  const Status status = key->has_value() ? platform->Seal(**key) : Status();
  if (!status.ok()) return status.error();
  return {std::move(platform)};
}

Result<std::vector<Offered>> ListOffered(const PlatformOptions& options) {
  const Result<Decision> decision = Decide(options);
  if (!decision.ok()) return decision.error();
  std::vector<Offered> offered;
  for (const os::Candidate& one : decision->choices.rdma) offered.push_back({one.port, one});
  for (const os::Candidate& one : decision->choices.udp) offered.push_back({"udp", one});
  return offered;
}

Result<int> CountGpus() { return cuda::CountGpus(); }

Status CopyWithGpu(void* to, const void* from, size_t bytes) {
  return cuda::CopyAndWait(to, from, bytes);
}

}  // namespace mprud::library
