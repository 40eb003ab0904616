#include "sim/fabric/switch.h"

#include <ns3/object.h>

#include <algorithm>

#include "sim/fabric/streams.h"

namespace mprud::sim {

SwitchPort::SwitchPort(World& shared, uint32_t number, const Link& spec)
    : Port(shared, number, spec),
      buffer_bytes_(spec.buffer_bytes.value_or(shared.spec.buffer_bytes)),
      ecn_(StreamSeed(shared.seed, Stream::kEcn, number)) {}

void SwitchPort::Forward(Packet* packet) {
  if (queue_.empty() && ready()) {
    Transmit(packet);
  } else if (!Admit(*packet)) {
    world().Discard(link(), packet, PacketEvent::kBufferFull);
  } else {
    queue_.Push(packet);
    world().tally.RecordQueue(link(), queue_.bytes());
    Wake();
  }
}

bool SwitchPort::Admit(const Packet& packet) {
  if (world().pfc) return world().pfc->Hold(packet);
  const uint64_t kept = queue_.bytes() - queue_.BytesBelow(packet.datagram.priority());
  if (kept + packet.wire_bytes() > buffer_bytes_) return false;
  while (queue_.bytes() + packet.wire_bytes() > buffer_bytes_) {
    world().Discard(link(), queue_.PopLast(), PacketEvent::kBufferFull);
  }
  return true;
}

// A packet is marked as it leaves, by its priority's queue behind it, which is the freshest news.
Packet* SwitchPort::Take() {
  if (queue_.empty()) return nullptr;
  Packet* packet = queue_.PopFirst();
  if (world().pfc) world().pfc->Release(*packet);
  if ((packet->datagram.traffic_class & kEcnCongested) != 0 &&
      ShouldMark(queue_.bytes_at(packet->datagram.priority()))) {
    packet->datagram.traffic_class |= kEcnCongested;
    world().Record(link(), *packet, PacketEvent::kMarked);
  }
  return packet;
}

bool SwitchPort::ShouldMark(uint64_t queued_bytes) {
  const FabricSpec& spec = world().spec;
  if (queued_bytes <= spec.ecn_min_bytes) return false;
  if (queued_bytes >= spec.ecn_max_bytes) return true;
  return ecn_.Below(spec.ecn_max_bytes - spec.ecn_min_bytes) < queued_bytes - spec.ecn_min_bytes;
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
  const NextHops hops = world_->routes.Next(node_, packet->destination_ipv4);
  if (hops.links.empty()) {
    world_->Discard(link, packet, PacketEvent::kNoRoute);
    return;
  }
  SwitchPortOf(*world_, Choose(hops, *packet)).Forward(packet);
}

uint32_t Switch::Choose(const NextHops& hops, Packet& packet) {
  if (hops.links.size() == 1) return hops.links.front();
  uint64_t draw = 0;
  switch (world_->spec.routing) {
    case Routing::kPinned:
      // The address is read as digits, one for each fork, so each names a route of its own.
      draw = AddressIndex(packet.destination_ipv4) / packet.routes_passed;
      packet.routes_passed = std::min(packet.routes_passed * hops.switches, kMaxAddresses);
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
  const uint32_t link = hops.links[draw % hops.links.size()];
  packet.forks.Add(link);
  return link;
}

}  // namespace mprud::sim
