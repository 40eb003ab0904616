#include "sim/fabric/host_port.h"

#include <algorithm>

#include "core/base/random.h"
#include "core/verbs/address.h"

namespace mprud::sim {
namespace {

// As rdma-core derives it: the label folded into 14 bits, in the range of dynamic ports. A NIC that
// ignores the label hashes the numbers of the two queue pairs, or has one port for everything.
uint16_t UdpSourcePort(const Datagram& datagram, Entropy entropy) {
  uint64_t label = entropy == Entropy::kLabel ? datagram.flow_label : 0;
  if (entropy == Entropy::kQueuePair) {
    label = Mix(uint64_t{datagram.source_queue_pair} << 32 | datagram.destination_queue_pair);
  }
  return static_cast<uint16_t>(0xc000 | ((label ^ label >> 14) & 0x3fff));
}

}  // namespace

HostPort::HostPort(World& shared, uint32_t number, const Link& spec) : Port(shared, number, spec) {
  if (shared.spec.queue_pair_cache && !spec.is_inside) {
    cache_.emplace(shared.spec.queue_pair_cache->entries);
  }
}

Picoseconds HostPort::NextDue() const {
  if (unsent_ != nullptr) return unsent_due_;
  Picoseconds due = ToPicoseconds(nic_->NextTransmit(nic_port_).time_since_epoch());
  for (const auto& [reduction, rank] : reductions_) due = std::min(due, reduction->NextDue(rank));
  return due;
}

Packet* HostPort::Take() {
  if (unsent_ == nullptr) {
    unsent_ = TakeInTurn();
    if (unsent_ == nullptr) return nullptr;
    unsent_due_ = Miss(link(), unsent_->datagram.source_queue_pair).value_or(now());
  }
  if (unsent_due_ > now()) return nullptr;
  world().Record(link(), *unsent_, PacketEvent::kSent);
  RecordFrame(*unsent_);
  return std::exchange(unsent_, nullptr);
}

Packet* HostPort::TakeInTurn() {
  for (size_t tried = 0; tried <= reductions_.size(); ++tried) {
    turn_ = turn_ < reductions_.size() ? turn_ + 1 : 0;
    Packet* packet = turn_ == 0 ? TakeFromNic()
                                : reductions_[turn_ - 1].first->Take(reductions_[turn_ - 1].second);
    if (packet != nullptr) return packet;
  }
  return nullptr;
}

Packet* HostPort::TakeFromNic() {
  Packet* packet = world().packets.Take();
  if (!nic_->Transmit(nic_port_, packet->datagram)) {
    world().packets.Give(packet);
    return nullptr;
  }
  packet->source_ipv4 = verbs::Ipv4FromGid(packet->datagram.source).value_or(0);
  packet->destination_ipv4 = verbs::Ipv4FromGid(packet->datagram.destination).value_or(0);
  packet->udp_source_port = UdpSourcePort(packet->datagram, world().entropy);
  packet->reduction = nullptr;
  packet->is_mangled = false;
  packet->routes_passed = 1;
  packet->forks = {};
  return packet;
}

void HostPort::Accept(Packet* packet) {
  RecordFrame(*packet);
  if (packet->reduction != nullptr) return packet->reduction->AtHost(packet);
  if (!cache_) {
    GiveToNic(packet);
    return;
  }
  const bool room = world().pfc ? world().pfc->Hold(*packet)
                                : arrivals_.empty() || arrived_bytes_ + packet->wire_bytes() <=
                                                           world().spec.buffer_bytes;
  if (!room) {
    world().Discard(packet->link, packet, PacketEvent::kNicFull);
    return;
  }
  arrivals_.Push(packet);
  arrived_bytes_ += packet->wire_bytes();
  if (arrivals_.size() == 1) ReceiveWaiting();
}

void HostPort::ReceiveWaiting() {
  while (!arrivals_.empty()) {
    const Packet& oldest = *arrivals_[0];
    if (const auto due = Miss(oldest.link, oldest.datagram.destination_queue_pair)) {
      world().loop.At(*due, [this] {
        ReceiveOldest();
        ReceiveWaiting();
      });
      return;
    }
    ReceiveOldest();
  }
}

void HostPort::ReceiveOldest() {
  Packet* packet = arrivals_.Pop();
  arrived_bytes_ -= packet->wire_bytes();
  if (world().pfc) world().pfc->Release(*packet);
  GiveToNic(packet);
}

void HostPort::GiveToNic(Packet* packet) {
  if (std::optional<Mangler>& mangler = world().mangler; mangler && !packet->datagram.rc) {
    mangler->Record(packet->datagram);
    const auto extra = packet->is_mangled ? mangler->Strike(packet->datagram) : std::nullopt;
    if (extra) nic_->Receive(nic_port_, *extra);
  }
  const Arrival arrival = nic_->Receive(nic_port_, packet->datagram);
  world().tally.RecordArrival(now(), *packet, arrival);
  world().packets.Give(packet);
}

std::optional<Picoseconds> HostPort::Miss(uint32_t over, uint32_t queue_pair) {
  if (!cache_ || cache_->Use(queue_pair)) return std::nullopt;
  world().tally.RecordCacheMiss(over);
  return now() + ToPicoseconds(world().spec.queue_pair_cache->miss);
}

void HostPort::RecordFrame(const Packet& packet) {
  if (capture_ != nullptr && world().tally.open()) {
    capture_->Write(ToDuration(now() - world().tally.origin()), packet);
  }
}

void HostPort::FollowLinkState() {
  const Outages& outages = faults().outages();
  const auto again = [this] { FollowLinkState(); };
  const bool up = IsLinkUp();
  nic_->SetPortActive(nic_port_, up);
  // A process may be waiting for its port to come back, but never for it to fail.
  if (up) {
    world().loop.At(outages.NextDown(now()), again, EventLoop::Weight::kBackground);
  } else {
    world().loop.At(outages.HeldUntil(now()), again);
  }
}

}  // namespace mprud::sim
