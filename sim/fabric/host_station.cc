#include "sim/fabric/host_station.h"

#include <ns3/object.h>

#include <utility>

#include "core/verbs/address.h"

namespace mprud::sim {
namespace {

constexpr uint32_t kNicPort = 0;

// As rdma-core derives it: the label folded into 14 bits, in the range of dynamic ports.
constexpr uint16_t UdpSourcePort(uint32_t flow_label) {
  return static_cast<uint16_t>(0xc000 | ((flow_label ^ flow_label >> 14) & 0x3fff));
}

class HostPort final : public Port {
 public:
  HostPort(World& shared, uint32_t number, const Link& spec, HostStation& host)
      : Port(shared, number, spec), host_(&host) {}

  using Port::Wake;

 private:
  Packet* Take() override { return host_->Emit(link()); }

  Picoseconds NextDue() const override { return host_->NextEmit(); }

  HostStation* host_;
};

}  // namespace

HostStation::HostStation(World& world, const NicConfig& config)
    : world_(&world), nic_(config, world.loop) {
  if (world.spec.queue_pair_cache) cache_.emplace(world.spec.queue_pair_cache->entries);
}

Port& HostStation::AddPort(uint32_t link, const Link& spec) {
  const auto port = ns3::CreateObject<HostPort>(*world_, link, spec, *this);
  AddDevice(port);
  port_ = ns3::PeekPointer(port);
  Plug(nic_);
  return *port_;
}

void HostStation::Plug(NetworkSide& nic) {
  plugged_ = &nic;
  nic.set_on_send_posted([this](uint32_t /*port*/) { static_cast<HostPort*>(port_)->Wake(); });
}

Picoseconds HostStation::NextEmit() const {
  if (unsent_ != nullptr) return unsent_due_;
  return ToPicoseconds(plugged_->NextTransmit(kNicPort).time_since_epoch());
}

Packet* HostStation::Emit(uint32_t link) {
  if (unsent_ == nullptr) {
    unsent_ = TakeFromNic();
    if (unsent_ == nullptr) return nullptr;
    unsent_due_ = Miss(link, unsent_->datagram.source_queue_pair).value_or(world_->now());
  }
  if (unsent_due_ > world_->now()) return nullptr;
  world_->Record(link, *unsent_, PacketEvent::kSent);
  RecordFrame(*unsent_);
  return std::exchange(unsent_, nullptr);
}

Packet* HostStation::TakeFromNic() {
  Packet* packet = world_->packets.Take();
  if (!plugged_->Transmit(kNicPort, packet->datagram)) {
    world_->packets.Give(packet);
    return nullptr;
  }
  packet->source_ipv4 = verbs::Ipv4FromGid(packet->datagram.source).value_or(0);
  packet->destination_ipv4 = verbs::Ipv4FromGid(packet->datagram.destination).value_or(0);
  packet->udp_source_port = UdpSourcePort(packet->datagram.flow_label);
  packet->routes_passed = 1;
  packet->forks = {};
  return packet;
}

void HostStation::Accept(uint32_t link, Packet* packet) {
  RecordFrame(*packet);
  if (!cache_) {
    GiveToNic(packet);
    return;
  }
  const bool room = world_->pfc ? world_->pfc->Hold(*packet)
                                : arrivals_.empty() || arrived_bytes_ + packet->wire_bytes() <=
                                                           world_->spec.buffer_bytes;
  if (!room) {
    world_->Discard(link, packet, PacketEvent::kNicFull);
    return;
  }
  arrivals_.Push(packet);
  arrived_bytes_ += packet->wire_bytes();
  if (arrivals_.size() == 1) ReceiveWaiting();
}

void HostStation::ReceiveWaiting() {
  while (!arrivals_.empty()) {
    const Packet& oldest = *arrivals_[0];
    if (const auto due = Miss(oldest.link, oldest.datagram.destination_queue_pair)) {
      world_->loop.At(*due, [this] {
        ReceiveOldest();
        ReceiveWaiting();
      });
      return;
    }
    ReceiveOldest();
  }
}

void HostStation::ReceiveOldest() {
  Packet* packet = arrivals_.Pop();
  arrived_bytes_ -= packet->wire_bytes();
  if (world_->pfc) world_->pfc->Release(*packet);
  GiveToNic(packet);
}

void HostStation::GiveToNic(Packet* packet) {
  const Arrival arrival = plugged_->Receive(kNicPort, packet->datagram);
  world_->tally.RecordArrival(world_->now(), *packet, arrival);
  world_->packets.Give(packet);
}

std::optional<Picoseconds> HostStation::Miss(uint32_t link, uint32_t queue_pair) {
  if (!cache_ || cache_->Use(queue_pair)) return std::nullopt;
  world_->tally.RecordCacheMiss(link);
  return world_->now() + ToPicoseconds(world_->spec.queue_pair_cache->miss);
}

void HostStation::RecordFrame(const Packet& packet) {
  if (capture_ != nullptr && world_->tally.open()) {
    capture_->Write(ToDuration(world_->now() - world_->tally.origin()), packet);
  }
}

void HostStation::FollowLinkState() {
  const Outages& outages = port_->faults().outages();
  const auto again = [this] { FollowLinkState(); };
  const bool up = port_->IsLinkUp();
  plugged_->SetPortActive(kNicPort, up);
  // A process may be waiting for its port to come back, but never for it to fail.
  if (up) {
    world_->loop.At(outages.NextDown(world_->now()), again, EventLoop::Weight::kBackground);
  } else {
    world_->loop.At(outages.HeldUntil(world_->now()), again);
  }
}

}  // namespace mprud::sim
