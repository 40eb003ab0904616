#include "sim/fabric/stations.h"

#include <ns3/object.h>

#include "core/verbs/address.h"
#include "sim/fabric/streams.h"
#include "sim/nic/fifo.h"

namespace mprud::sim {
namespace {

constexpr uint32_t kNicPort = 0;

// As rdma-core derives it: the label folded into 14 bits, in the range of dynamic ports.
constexpr uint16_t UdpSourcePort(uint32_t flow_label) {
  return static_cast<uint16_t>(0xc000 | ((flow_label ^ flow_label >> 14) & 0x3fff));
}

class HostPort final : public Port {
 public:
  HostPort(World& shared, uint32_t number, const Link& spec, Host& host)
      : Port(shared, number, spec), host_(&host) {
    host.nic().set_on_send_posted([this](uint32_t /*port*/) { Wake(); });
  }

 private:
  Packet* Take() override { return host_->Emit(link()); }

  Picoseconds NextDue() const override {
    return ToPicoseconds(host_->nic().NextTransmit(kNicPort).time_since_epoch());
  }

  Host* host_;
};

// The queue is measured in bytes on the wire, and leaves out the packet being sent.
class SwitchPort final : public Port {
 public:
  SwitchPort(World& shared, uint32_t number, const Link& spec)
      : Port(shared, number, spec), ecn_(StreamSeed(shared.seed, Stream::kEcn, number)) {}

  void Forward(Packet* packet) {
    if (queue_.empty() && !busy()) {
      Transmit(packet);
    } else if (queued_bytes_ + packet->wire_bytes() > world().spec.buffer_bytes) {
      world().Discard(link(), packet, PacketEvent::kBufferFull);
    } else {
      queue_.Push(packet);
      queued_bytes_ += packet->wire_bytes();
      world().ledger.RecordQueue(link(), queued_bytes_);
      Wake();
    }
  }

 private:
  // A packet is marked as it leaves, by the queue behind it, which is the freshest news.
  Packet* Take() override {
    if (queue_.empty()) return nullptr;
    Packet* packet = queue_.Pop();
    queued_bytes_ -= packet->wire_bytes();
    if (ShouldMark()) {
      packet->datagram.traffic_class |= kEcnCongested;
      world().Record(link(), *packet, PacketEvent::kMarked);
    }
    return packet;
  }

  Picoseconds NextDue() const override { return queue_.empty() ? kForever : now(); }

  bool ShouldMark() {
    const FabricSpec& spec = world().spec;
    if (queued_bytes_ <= spec.ecn_min_bytes) return false;
    if (queued_bytes_ >= spec.ecn_max_bytes) return true;
    return ecn_.Below(spec.ecn_max_bytes - spec.ecn_min_bytes) < queued_bytes_ - spec.ecn_min_bytes;
  }

  Fifo<Packet*> queue_;
  uint64_t queued_bytes_ = 0;
  Random ecn_;
};

}  // namespace

Port& Host::AddPort(uint32_t link, const Link& spec) {
  const auto port = ns3::CreateObject<HostPort>(*world_, link, spec, *this);
  AddDevice(port);
  port_ = ns3::PeekPointer(port);
  return *port_;
}

Packet* Host::Emit(uint32_t link) {
  Packet* packet = world_->packets.Take();
  if (!nic_.Transmit(kNicPort, packet->datagram)) {
    world_->packets.Give(packet);
    return nullptr;
  }
  packet->source_ipv4 = verbs::Ipv4FromGid(packet->datagram.source).value_or(0);
  packet->destination_ipv4 = verbs::Ipv4FromGid(packet->datagram.destination).value_or(0);
  packet->udp_source_port = UdpSourcePort(packet->datagram.flow_label);
  world_->Record(link, *packet, PacketEvent::kSent);
  RecordFrame(*packet);
  return packet;
}

void Host::Accept(uint32_t /*link*/, Packet* packet) {
  RecordFrame(*packet);
  world_->ledger.RecordArrival(nic_.Receive(kNicPort, packet->datagram));
  world_->packets.Give(packet);
}

void Host::RecordFrame(const Packet& packet) {
  if (capture_ != nullptr && world_->ledger.open()) {
    capture_->Write(ToDuration(world_->now() - world_->ledger.origin()), packet);
  }
}

void Host::FollowLinkState() {
  const Outages& outages = port_->faults().outages();
  const auto again = [this] { FollowLinkState(); };
  const bool up = port_->IsLinkUp();
  nic_.SetPortActive(kNicPort, up);
  // A process may be waiting for its port to come back, but never for it to fail.
  if (up) {
    world_->loop.At(outages.NextDown(world_->now()), again, EventLoop::Weight::kBackground);
  } else {
    world_->loop.At(outages.HeldUntil(world_->now()), again);
  }
}

Switch::Switch(World& world, uint32_t node)
    : world_(&world),
      node_(node),
      hash_salt_(StreamSeed(world.seed, Stream::kHashSalt, node)),
      spray_(StreamSeed(world.seed, Stream::kSpray, node)) {}

Port& Switch::AddPort(uint32_t link, const Link& spec) {
  const auto port = ns3::CreateObject<SwitchPort>(*world_, link, spec);
  AddDevice(port);
  return *port;
}

void Switch::Accept(uint32_t link, Packet* packet) {
  const std::span<const uint32_t> links = world_->routes.NextLinks(node_, packet->destination_ipv4);
  if (links.empty()) {
    world_->Discard(link, packet, PacketEvent::kNoRoute);
    return;
  }
  // A link that leaves a switch is fed by a port that AddPort() made.
  static_cast<SwitchPort*>(world_->ports[Choose(links, *packet)])->Forward(packet);
}

uint32_t Switch::Choose(std::span<const uint32_t> links, const Packet& packet) {
  if (links.size() == 1) return links.front();
  uint64_t draw = 0;
  switch (world_->spec.routing) {
    case Routing::kPinned:
      draw = AddressIndex(packet.destination_ipv4);
      break;
    case Routing::kEcmp:
      // The rest of the 5-tuple is the same for all of RoCEv2.
      draw = Mix(hash_salt_ ^ (uint64_t{packet.source_ipv4} << 32 | packet.destination_ipv4));
      draw = Mix(draw ^ packet.udp_source_port);
      break;
    case Routing::kSpray:
      draw = spray_.Next();
      break;
  }
  return links[draw % links.size()];
}

}  // namespace mprud::sim
