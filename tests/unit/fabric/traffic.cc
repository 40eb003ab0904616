#include "tests/unit/fabric/traffic.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

#include "core/verbs/address.h"

namespace mprud::sim {

class Traffic::Process final : public NicObserver {
 public:
  Process(Fabric& fabric, uint32_t host) : fabric_(&fabric), nic_(&fabric.nic(host)) {
    for (size_t i = 0; i < payload_.size(); ++i) payload_[i] = static_cast<std::byte>(i % 251);
    control_ = payload_;
    nic_->set_costs(HostCosts::Free());
    nic_->set_observer(this);
    nic_->set_on_pollable([this] { fabric_->Schedule(fabric_->now(), [this] { Poll(); }); });
    payload_region_ = *nic_->Register(payload_, verbs::Access::kReadOnly);
    control_region_ = *nic_->Register(control_, verbs::Access::kReadOnly);
    inbox_region_ = *nic_->Register(inbox_, verbs::Access::kWritable);
    const uint32_t depth = nic_->info().max_queue_depth;
    completions_ = *nic_->CreateCompletionQueue(depth);
    queue_pair_ = *nic_->CreateQueuePair({.send_depth = depth,
                                          .receive_depth = 1,
                                          .send_completions = completions_.get(),
                                          .receive_completions = completions_.get()});
    PostReceive();
  }

  Label OnRead(std::span<const std::byte> bytes) override {
    return {.user_payload = bytes.data() == payload_.data()};
  }

  void Post(const Burst& burst, const Process& peer, uint32_t& posted) {
    handles_.push_back(*nic_->CreateAddressHandle({.source = Address(burst.path),
                                                   .destination = peer.Address(burst.path),
                                                   .flow_label = burst.path + 1}));
    const verbs::MemoryRegion& region = burst.payload ? *payload_region_ : *control_region_;
    for (uint32_t i = 1; i <= burst.count; ++i) {
      const verbs::SendRequest request{
          .id = kSend,
          .handle = handles_.back().get(),
          .remote_queue_pair = peer.queue_pair_->number(),
          .immediate = ++posted,
          .entry_count = 1,
          .signalled = i == burst.count,
          .entries = {verbs::SendEntry{region.bytes().data(), burst.bytes, region.key()}}};
      queue_pair_->PostSends({&request, 1});
    }
  }

  std::vector<Received> received;
  std::vector<PortChange> port_changes;

 private:
  static constexpr uint64_t kSend = 0;
  static constexpr uint64_t kReceive = 1;
  static constexpr uint32_t kMtu = 4096;

  verbs::Address Address(uint32_t path) const {
    const std::vector<verbs::Address>& addresses = nic_->info().ports[0].addresses;
    return addresses[path % addresses.size()];
  }

  // One is enough: a port delivers one datagram at a time, and the process polls at once.
  void PostReceive() {
    inbox_.fill({});
    const verbs::ReceiveEntry entry{inbox_.data(), verbs::kGrhBytes + kMtu, inbox_region_->key()};
    const verbs::ReceiveRequest request{.id = kReceive, .entry_count = 1, .entries = {entry}};
    queue_pair_->PostReceives({&request, 1});
  }

  void Poll() {
    for (verbs::DeviceEvent event{}; nic_->PollEvents({&event, 1}) == 1;) {
      port_changes.push_back({fabric_->elapsed(), event.kind == verbs::DeviceEvent::Kind::kPortUp});
    }
    for (verbs::Completion completion{}; completions_->Poll({&completion, 1}) == 1;) {
      if (completion.id != kReceive || completion.status != verbs::CompletionStatus::kOk) continue;
      const auto grh = verbs::ParseGrh(std::span(inbox_).first<verbs::kGrhBytes>());
      const size_t bytes = completion.length - verbs::kGrhBytes;
      received.push_back(
          {.number = completion.immediate,
           .time = fabric_->elapsed(),
           .marked = grh && grh->traffic_class == kEcnCongested,
           .intact = std::memcmp(&inbox_[verbs::kGrhBytes], payload_.data(), bytes) == 0});
      PostReceive();
    }
  }

  Fabric* fabric_;
  Nic* nic_;
  std::array<std::byte, kMtu> payload_{};
  std::array<std::byte, kMtu> control_{};
  std::array<std::byte, verbs::kGrhBytes + kMtu> inbox_{};
  std::unique_ptr<verbs::MemoryRegion> payload_region_;
  std::unique_ptr<verbs::MemoryRegion> control_region_;
  std::unique_ptr<verbs::MemoryRegion> inbox_region_;
  std::vector<std::unique_ptr<verbs::AddressHandle>> handles_;
  std::unique_ptr<verbs::CompletionQueue> completions_;
  std::unique_ptr<verbs::QueuePair> queue_pair_;
};

Scenario Pinned(std::vector<FaultSpec> faults) {
  return {.fabric = {.routing = Routing::kPinned}, .faults = std::move(faults)};
}

Traffic::Traffic(const Scenario& scenario, Phase phase)
    : topology_(BuildTopology(scenario.fabric)), fabric_(*Fabric::Create(scenario, topology_)) {
  for (uint32_t host = 0; host < topology_.hosts; ++host) {
    processes_.push_back(std::make_unique<Process>(*fabric_, host));
  }
  if (phase == Phase::kScenario) fabric_->StartScenario();
}

Traffic::~Traffic() = default;

void Traffic::Send(const Burst& burst) {
  fabric_->Schedule(fabric_->origin() + burst.at, [this, burst] {
    processes_[burst.from]->Post(burst, *processes_[burst.to], posted_);
  });
}

FabricFigures Traffic::Run() {
  fabric_->Run(kNever);
  return fabric_->Figures();
}

LinkFigures Traffic::Link(std::string_view name) const {
  for (uint32_t link = 0; link < topology_.links.size(); ++link) {
    if (LinkName(topology_, link) == name) return fabric_->Figures().links[link];
  }
  throw std::invalid_argument("there is no link " + std::string(name));
}

const std::vector<Received>& Traffic::received(uint32_t host) const {
  return processes_[host]->received;
}

const std::vector<PortChange>& Traffic::port_changes(uint32_t host) const {
  return processes_[host]->port_changes;
}

std::vector<uint32_t> Traffic::Numbers(uint32_t host) const {
  std::vector<uint32_t> numbers(received(host).size());
  std::ranges::transform(received(host), numbers.begin(), &Received::number);
  return numbers;
}

std::vector<Duration> Traffic::Times(uint32_t host) const {
  std::vector<Duration> times(received(host).size());
  std::ranges::transform(received(host), times.begin(), &Received::time);
  return times;
}

}  // namespace mprud::sim
