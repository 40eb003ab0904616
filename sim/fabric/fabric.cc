#include "sim/fabric/fabric.h"

#include <ns3/object.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/verbs/address.h"
#include "sim/fabric/capture.h"
#include "sim/fabric/host_station.h"
#include "sim/fabric/streams.h"
#include "sim/fabric/switch.h"
#include "sim/fabric/world.h"

namespace mprud::sim {
namespace {

NicConfig HostNicConfig(const Scenario& scenario, uint32_t routes, uint32_t host, Rate rate) {
  const FabricSpec& spec = scenario.fabric;
  // Address i is reached by route i.
  const uint32_t pinned = std::min(scenario.transport.paths, routes);
  const uint32_t addresses =
      spec.routing == Routing::kPinned ? std::clamp(pinned, 1U, kMaxAddresses) : 1;
  verbs::PortInfo port{.mtu = spec.mtu, .rate = rate};
  for (uint32_t i = 0; i < addresses; ++i) {
    port.addresses.push_back({.gid = verbs::GidFromIpv4(HostIpv4(host, i))});
  }
  return {.ports = {std::move(port)},
          .max_receive_entries = spec.scatter_entries,
          .seed = StreamSeed(scenario.seed, Stream::kGrhRubbish, host)};
}

// ns-3's own lists keep nodes and channels alive until the event loop is destroyed.
template <typename T, typename... Arguments>
T* MakeListed(Arguments&&... arguments) {
  return ns3::PeekPointer(ns3::CreateObject<T>(std::forward<Arguments>(arguments)...));
}

}  // namespace

class Fabric::Network {
 public:
  Network(const Scenario& scenario, const Topology& topology) : world(scenario, topology) {
    const std::vector<Station*> stations = MakeStations(scenario, topology);
    for (uint32_t link = 0; link < topology.links.size(); ++link) {
      const Link& spec = topology.links[link];
      world.ports.push_back(&stations[spec.from]->AddPort(link, spec));
      if (spec.error_rate > 0) {
        faults_.push_back({{.kind = FaultKind::kCorrupt, .probability = spec.error_rate}, {link}});
      }
      if (link % 2 == 1) {
        MakeListed<Cable>(*stations[spec.to], *world.ports[link - 1], *stations[spec.from],
                          *world.ports[link]);
      }
    }
    for (const FaultSpec& fault : scenario.faults) {
      faults_.emplace_back(fault, LinksHit(topology, fault));
    }
  }

  void StartScenario() {
    world.loop.RoundClockUp();
    for (const auto& [fault, links] : faults_) {
      for (const uint32_t link : links) {
        world.ports[link]->faults().Add(fault, world.now(), world.seed);
      }
    }
    std::vector<Outages> outages;
    outages.reserve(world.ports.size());
    for (Port* port : world.ports) outages.push_back(port->faults().outages());
    world.tally.Open(world.now(), std::move(outages));
    for (HostStation* host : hosts) host->FollowLinkState();
  }

  World world;
  std::vector<HostStation*> hosts;
  std::optional<Capture> capture;

 private:
  std::vector<Station*> MakeStations(const Scenario& scenario, const Topology& topology) {
    std::vector<Rate> rates(topology.hosts);
    for (const Link& link : topology.links) {
      if (link.from < topology.hosts) rates[link.from] = link.rate;
    }
    for (uint32_t host = 0; host < topology.hosts; ++host) {
      hosts.push_back(MakeListed<HostStation>(
          world, HostNicConfig(scenario, world.routes.most_routes(), host, rates[host])));
    }
    std::vector<Station*> stations(hosts.begin(), hosts.end());
    for (uint32_t node = topology.hosts; node < topology.nodes.size(); ++node) {
      stations.push_back(MakeListed<Switch>(world, node));
    }
    return stations;
  }

  std::vector<std::pair<FaultSpec, std::vector<uint32_t>>> faults_;  // With the links they hit.
};

Result<std::unique_ptr<Fabric>> Fabric::Create(const Scenario& scenario, const Topology& topology) {
  if (EventLoop::Exists()) {
    return Error{Code::kExhausted,
                 "a fabric already exists, and ns-3 has one simulator for a process; destroy that "
                 "fabric first"};
  }
  return std::unique_ptr<Fabric>(new Fabric(std::make_unique<Network>(scenario, topology)));
}

Fabric::Fabric(std::unique_ptr<Network> network) : network_(std::move(network)) {}

Fabric::~Fabric() = default;

Nic& Fabric::nic(uint32_t host) { return network_->hosts[host]->nic(); }

void Fabric::Plug(uint32_t host, NetworkSide& nic) { network_->hosts[host]->Plug(nic); }

Time Fabric::now() const { return network_->world.loop.now(); }

Time Fabric::origin() const { return Time(ToDuration(network_->world.tally.origin())); }

void Fabric::StartScenario() { network_->StartScenario(); }

void Fabric::Schedule(Time at, std::function<void()> callback) {
  network_->world.loop.At(ToPicoseconds(at.time_since_epoch()), std::move(callback));
}

RunEnd Fabric::Run(Time limit) {
  return network_->world.loop.Run(ToPicoseconds(limit.time_since_epoch()));
}

void Fabric::Stop() { network_->world.loop.End(RunEnd::kStopped); }

Status Fabric::StartCapture(uint32_t host, const std::string& path) {
  if (network_->capture) {
    return Error{Code::kInvalidArgument,
                 "cannot capture to '" + path + "' while another capture runs; finish that first"};
  }
  Capture& capture = network_->capture.emplace(path);
  if (!capture.status().ok()) return FinishCapture();
  network_->hosts[host]->set_capture(&capture);
  return {};
}

Status Fabric::FinishCapture() {
  if (!network_->capture) return {};
  for (HostStation* host : network_->hosts) host->set_capture(nullptr);
  network_->capture->Close();
  Status status = network_->capture->status();
  network_->capture.reset();
  return status;
}

FabricFigures Fabric::Figures() const {
  const World& world = network_->world;
  FabricFigures figures = world.tally.Figures(world.now(), world.ports.size());
  figures.deadlock = world.deadlock;
  return figures;
}

uint64_t Fabric::payload_bytes_arrived() const {
  return network_->world.tally.payload_bytes_arrived();
}

}  // namespace mprud::sim
