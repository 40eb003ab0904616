#include "tests/contract/rig.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <initializer_list>
#include <iostream>
#include <sstream>
#include <string>
#include <thread>
#include <utility>

#include "backends/ibverbs/ibverbs.h"
#include "backends/memory/network.h"
#include "backends/os/clock.h"
#include "backends/os/device.h"
#include "backends/os/interfaces.h"
#include "backends/udp/udp.h"
#include "sim/nic/nic.h"

namespace mprud::contract {
namespace {

using MadeRig = Result<std::unique_ptr<Rig>>;

constexpr Duration kTick = std::chrono::microseconds(20);

class SimulatedRig final : public Rig, public sim::Clock {
 public:
  verbs::Device& device(int side) override { return nics_[side]; }
  Time now() const override { return now_; }

  void Pump() override {
    now_ = std::max({now_ + kTick, nics_[0].busy_until(), nics_[1].busy_until()});
    sim::Datagram datagram;
    for (const int side : {0, 1}) {
      for (const uint32_t port : {0U, 1U}) {
        while (nics_[side].Transmit(port, datagram)) nics_[1 - side].Receive(port, datagram);
      }
    }
  }

  // As on a cable between two hosts, both ends lose the link.
  bool SetLink(int /*side*/, bool up) override {
    for (sim::Nic& nic : nics_) nic.SetPortActive(0, up);
    return true;
  }

 private:
  static sim::NicConfig Config(uint32_t side) {
    sim::NicConfig config{.seed = side};
    for (const uint32_t subnet : {0x0a000000U, 0x0a000100U}) {
      config.ports.push_back(
          {.mtu = 4096, .addresses = {{.gid = verbs::GidFromIpv4(subnet + side + 1)}}});
    }
    return config;
  }

  Time now_{std::chrono::seconds(1)};
  std::array<sim::Nic, 2> nics_{sim::Nic(Config(0), *this), sim::Nic(Config(1), *this)};
};

class MemoryRig final : public Rig {
 public:
  verbs::Device& device(int side) override { return *devices_[side]; }
  Time now() const override { return now_; }

  void Pump() override {
    now_ += kTick;
    network_.Deliver();
  }

 private:
  Time now_{std::chrono::seconds(1)};
  memory::Network network_{memory::Bulk::kCopy};
  std::array<std::unique_ptr<verbs::Device>, 2> devices_{network_.AddDevice(),
                                                         network_.AddDevice()};
};

class HostRig : public Rig {
 public:
  verbs::Device& device(int side) override { return *devices[side]; }
  Time now() const override { return os::Now(); }
  void Pump() override { std::this_thread::sleep_for(kTick); }

  std::array<std::unique_ptr<os::Device>, 2> devices;
};

// The names and addresses are those of tests/system/guest.
class SoftRoceRig final : public HostRig {
 public:
  bool SetLink(int side, bool up) override {
    const std::string command =
        std::string("ip link set ") + (side == 0 ? "a0" : "b0") + (up ? " up" : " down");
    return std::system(command.c_str()) == 0;  // NOLINT(cert-env33-c,concurrency-mt-unsafe)
  }
};

struct Side {
  std::string device;
  std::vector<std::string_view> addresses;
};

template <typename RigType>
MadeRig OpenBoth(decltype(&udp::Open) open, const std::array<Side, 2>& sides, bool can_sleep) {
  auto rig = std::make_unique<RigType>();
  for (const int side : {0, 1}) {
    os::DeviceOptions options{.name = sides[side].device, .can_sleep = can_sleep};
    for (const std::string_view address : sides[side].addresses) {
      options.addresses.push_back(os::ParseGid(address).value_or(verbs::Gid{}));
    }
    auto device = open(options);
    if (!device.ok()) return device.error();
    rig->devices[side] = *std::move(device);
  }
  return {std::move(rig)};
}

MadeRig Simulated(bool /*can_sleep*/) { return {std::make_unique<SimulatedRig>()}; }
MadeRig Memory(bool /*can_sleep*/) { return {std::make_unique<MemoryRig>()}; }

MadeRig Udp4(bool can_sleep) {
  return OpenBoth<HostRig>(
      udp::Open, {{{"udp", {"127.0.0.1", "127.0.1.1"}}, {"udp", {"127.0.0.2", "127.0.1.2"}}}},
      can_sleep);
}

MadeRig Udp6(bool can_sleep) {
  return OpenBoth<HostRig>(udp::Open, {{{"udp", {"::1"}}, {"udp", {"::1"}}}}, can_sleep);
}

MadeRig SoftRoce4(bool can_sleep) {
  return OpenBoth<SoftRoceRig>(
      ibverbs::Open,
      {{{"rxe_a", {"10.77.0.1", "10.77.1.1"}}, {"rxe_b", {"10.77.0.2", "10.77.1.2"}}}}, can_sleep);
}

constexpr std::array kKinds{
    Kind{"Simulated", kTwoPorts | kLinks | kTerse, Simulated},
    Kind{"Memory", kAny, Memory},
    Kind{"Udp4", kTwoPorts | kSleeps, Udp4},
    Kind{"Udp6", kSleeps, Udp6},
    Kind{"SoftRoce", kTwoPorts | kSleeps | kLinks | kTerse, SoftRoce4},
};

}  // namespace

std::vector<Kind> KindsWith(Trait trait) {
  const char* chosen = std::getenv("CONTRACT_DEVICES");  // NOLINT(concurrency-mt-unsafe)
  std::istringstream names(chosen != nullptr ? chosen : "Simulated,Memory,Udp4");
  std::vector<Kind> kinds;
  for (std::string name; std::getline(names, name, ',');) {
    const auto* kind = std::ranges::find(kKinds, name, &Kind::name);
    if (kind == kKinds.end()) {
      std::cerr << "CONTRACT_DEVICES names '" << name << "'; use some of:";
      for (const Kind& known : kKinds) std::cerr << ' ' << known;
      std::cerr << '\n';
      std::_Exit(2);
    }
    if ((kind->traits & trait) == trait) kinds.push_back(*kind);
  }
  return kinds;
}

}  // namespace mprud::contract
