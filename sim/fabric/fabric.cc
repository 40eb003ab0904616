#include "sim/fabric/fabric.h"

#include <ns3/object.h>

#include <algorithm>
#include <optional>
#include <span>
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

// With pinned routing, a NIC's address i is reached by route i. `links` are the host's from its
// `first` on, of `all`.
std::vector<verbs::PortInfo> DescribePorts(const Scenario& scenario, const Topology& topology,
                                           std::span<const uint32_t> links, uint32_t first,
                                           uint32_t all, uint32_t routes) {
  std::vector<verbs::PortInfo> ports;
  for (const uint32_t link : links) {
    const auto count = static_cast<uint32_t>(links.size());
    const uint32_t paths = (scenario.transport.paths + count - 1) / count;
    verbs::PortInfo port{.mtu = scenario.fabric.mtu, .rate = topology.links[link].rate};
    for (uint32_t i = 0; i < std::clamp(std::min(paths, routes), 1U, kMaxAddresses / all); ++i) {
      port.addresses.push_back(
          {.gid = verbs::GidFromIpv4(HostIpv4(topology.links[link].from, i * all + first))});
    }
    ports.push_back(std::move(port));
    ++first;
  }
  return ports;
}

// ns-3's own lists keep nodes and channels alive until the event loop is destroyed.
template <typename T, typename... Arguments>
T* MakeListed(Arguments&&... arguments) {
  return ns3::PeekPointer(ns3::CreateObject<T>(std::forward<Arguments>(arguments)...));
}

}  // namespace

class Fabric::Network {
 public:
  Network(const Scenario& scenario, const Topology& topology)
      : world(scenario, topology),
        host_links(LinksOfHosts(topology)),
        has_payload(scenario.has_payload) {
    const std::vector<Station*> stations = MakeStations(scenario, topology);
    for (uint32_t link = 0; link < topology.links.size(); ++link) {
      const Link& spec = topology.links[link];
      world.ports.push_back(&stations[spec.from]->AddPort(link, spec));
      if (spec.error_rate > 0 && !spec.is_inside) {
        faults_.push_back({{.kind = FaultKind::kCorrupt, .probability = spec.error_rate}, {link}});
      }
      if (link % 2 == 1) {
        MakeListed<Cable>(*stations[spec.to], *world.ports[link - 1], *stations[spec.from],
                          *world.ports[link]);
      }
    }
    for (uint32_t host = 0; host < topology.hosts; ++host) {
      hosts[host]->Plug(hosts[host]->nic(), host_links[host].nics);
    }
    for (const FaultSpec& fault : scenario.faults) {
      faults_.emplace_back(fault, LinksHit(topology, fault));
      if (fault.kind == FaultKind::kPause) pauses_.emplace_back(fault, HostsHit(topology, fault));
      if (fault.kind == FaultKind::kMangle) {
        world.mangler.emplace(StreamSeed(scenario.seed, Stream::kMangler, 0));
      }
    }
  }

  void StartScenario() {
    world.loop.RoundClockUp();
    for (const auto& [fault, links] : faults_) {
      for (const uint32_t link : links) {
        world.ports[link]->faults().Add(fault, world.now(), world.seed);
      }
      AddDetour(fault, links);
    }
    for (const auto& [fault, paused] : pauses_) {
      for (const uint32_t host : paused) world.pauses[host].Add(SpanOf(fault, world.now()), {});
    }
    std::vector<Outages> outages;
    outages.reserve(world.ports.size());
    for (Port* port : world.ports) outages.push_back(port->faults().outages());
    world.tally.Open(world.now(), std::move(outages));
    for (const HostLinks& host : host_links) {
      for (const uint32_t link : host.nics) HostPortOf(world, link).FollowLinkState();
    }
  }

  // Of that host's NICs. Null ends it.
  void SetCapture(uint32_t host, Capture* to) const {
    for (const uint32_t link : host_links[host].nics) HostPortOf(world, link).set_capture(to);
  }

  World world;
  std::vector<HostLinks> host_links;
  bool has_payload;
  std::vector<std::vector<verbs::PortInfo>> inside_ports;  // By host.
  std::vector<HostStation*> hosts;
  std::optional<Capture> capture;

 private:
  void AddDetour(const FaultSpec& fault, const std::vector<uint32_t>& links) {
    const std::optional<Duration> delay = fault.reroute ? fault.reroute : world.spec.reroute;
    if (!delay || (fault.kind != FaultKind::kDown && fault.kind != FaultKind::kFlap)) return;
    Outages outages;
    outages.Add(SpanOf(fault, world.now()), ToPicoseconds(fault.period), fault.duty);
    world.detours.Add(std::move(outages), ToPicoseconds(*delay), links);
  }

  std::vector<Station*> MakeStations(const Scenario& scenario, const Topology& topology) {
    const uint32_t routes =
        scenario.fabric.routing == Routing::kPinned ? CountRoutes(scenario.fabric) : 1;
    for (const HostLinks& links : host_links) {
      const auto nics = static_cast<uint32_t>(links.nics.size());
      const auto all = static_cast<uint32_t>(nics + links.inside.size());
      const NicConfig config{.ports = DescribePorts(scenario, topology, links.nics, 0, all, routes),
                             .max_receive_entries = scenario.fabric.scatter_entries,
                             .seed = StreamSeed(scenario.seed, Stream::kGrhRubbish,
                                                static_cast<uint32_t>(hosts.size()))};
      hosts.push_back(MakeListed<HostStation>(world, config));
      inside_ports.push_back(
          DescribePorts(scenario, topology, links.inside, nics, all, /*routes=*/1));
    }
    std::vector<Station*> stations(hosts.begin(), hosts.end());
    for (uint32_t node = topology.hosts; node < topology.nodes.size(); ++node) {
      stations.push_back(MakeListed<Switch>(world, node));
    }
    return stations;
  }

  std::vector<std::pair<FaultSpec, std::vector<uint32_t>>> faults_;  // With the links they hit.
  std::vector<std::pair<FaultSpec, std::vector<uint32_t>>> pauses_;  // With the hosts.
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

void Fabric::Plug(uint32_t host, NetworkSide& nic) {
  network_->hosts[host]->Plug(nic, network_->host_links[host].nics);
}

std::optional<uint32_t> Fabric::ServerOf(uint32_t host) const {
  return network_->host_links[host].server;
}

std::vector<verbs::PortInfo> Fabric::InsidePorts(uint32_t host) const {
  return network_->inside_ports[host];
}

void Fabric::PlugInside(uint32_t host, NetworkSide& nic) {
  network_->hosts[host]->Plug(nic, network_->host_links[host].inside);
}

Reducer& Fabric::AddReduction(const Topology& topology, const JobSpec& job, ReductionUser& user) {
  std::vector<uint32_t> uplinks;
  uplinks.reserve(job.hosts.size());
  for (const uint32_t host : job.hosts) uplinks.push_back(network_->host_links[host].nics.front());
  World& world = network_->world;
  return world.reductions.emplace_back(world, topology, uplinks,
                                       static_cast<uint32_t>(world.reductions.size()), job.priority,
                                       network_->has_payload, user);
}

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
  network_->SetCapture(host, &capture);
  return {};
}

Status Fabric::FinishCapture() {
  if (!network_->capture) return {};
  for (uint32_t host = 0; host < network_->hosts.size(); ++host) {
    network_->SetCapture(host, nullptr);
  }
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
