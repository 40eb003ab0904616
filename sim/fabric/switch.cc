#include "sim/fabric/switch.h"

#include <ns3/object.h>

#include <algorithm>
#include <cmath>

#include "sim/fabric/streams.h"

namespace mprud::sim {

SwitchPort::SwitchPort(World& shared, uint32_t number, const Link& spec)
    : Port(shared, number, spec),
      rate_(spec.rate),
      is_inside_(spec.is_inside),
      buffer_bytes_(spec.buffer_bytes.value_or(shared.spec.buffer_bytes)),
      ecn_(StreamSeed(shared.seed, Stream::kEcn, number)) {}

Picoseconds SwitchPort::TimeFor(uint64_t bytes) const {
  const double picoseconds = 1000 * static_cast<double>(bytes) / rate_.BytesIn(Duration(1));
  return Picoseconds(std::llround(std::min(picoseconds, static_cast<double>(kForever.count()))));
}

Picoseconds SwitchPort::Backlog() const {
  return std::max({free_at(), seems_busy_until_, now()}) - now() + TimeFor(queue_.bytes());
}

void SwitchPort::Forward(Packet* packet) {
  if (world().spec.routing == Routing::kAdaptive && !IsLinkUp()) {
    seems_busy_until_ = std::max(seems_busy_until_, now()) + TimeFor(packet->wire_bytes());
  }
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
  if (is_inside_) return true;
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
  if (is_inside_) return packet;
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
  if (packet->reduction != nullptr) return packet->reduction->AtSwitch(node_, link, packet);
  world_->detours.Update(world_->now(), world_->routes);
  const NextHops hops = world_->routes.Next(node_, packet->destination_ipv4);
  if (hops.links.empty()) {
    world_->Discard(link, packet, PacketEvent::kNoRoute);
    return;
  }
  SwitchPortOf(*world_, Choose(hops, *packet)).Forward(packet);
}

// Any of equals is as likely.
size_t Switch::FindLeastLoaded(std::span<const uint32_t> links) {
  size_t best = 0;
  Picoseconds least = Picoseconds::max();
  uint64_t equals = 0;
  for (size_t i = 0; i < links.size(); ++i) {
    const Picoseconds backlog = SwitchPortOf(*world_, links[i]).Backlog();
    if (backlog > least) continue;
    equals = backlog < least ? 1 : equals + 1;
    least = backlog;
    if (spray_.Below(equals) == 0) best = i;
  }
  return best;
}

uint32_t Switch::Choose(const NextHops& hops, Packet& packet) {
  if (hops.links.size() == 1) return hops.links.front();
  uint64_t draw = 0;
  switch (world_->spec.routing) {
    case Routing::kPinned:
      // The address is read as digits, one for each fork, so each names a route of its own.
      draw = hops.route / packet.routes_passed;
      packet.routes_passed =
          std::min(packet.routes_passed * std::max(hops.switches, 1U), kMaxAddresses);
      break;
    case Routing::kEcmp:
      // The rest of the 5-tuple is the same for all of RoCEv2.
      draw = Mix(hash_salt_ ^ (uint64_t{packet.source_ipv4} << 32 | packet.destination_ipv4));
      draw = Mix(draw ^ packet.udp_source_port);
      break;
    case Routing::kSpray:
      draw = spray_.Next();
      break;
    case Routing::kAdaptive:
      draw = FindLeastLoaded(hops.links);
      break;
  }
  const uint32_t link = hops.links[draw % hops.links.size()];
  packet.forks.Add(link);
  return link;
}

}  // namespace mprud::sim
