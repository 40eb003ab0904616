#include "sim/fabric/reduction.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "core/verbs/address.h"
#include "sim/fabric/host_port.h"
#include "sim/fabric/switch.h"
#include "sim/fabric/world.h"
#include "sim/scenario/topology.h"

namespace mprud::sim {
namespace {

// A switch from which the farthest of those leaves is as near as can be.
uint32_t ChooseRoot(const Topology& topology, const RouteFinder& finder,
                    const std::set<uint32_t>& leaves, uint32_t number) {
  std::vector<uint32_t> farthest(topology.nodes.size());
  for (const uint32_t leaf : leaves) {
    const std::vector<Reach> reach = finder.From(leaf);
    for (uint32_t node = 0; node < farthest.size(); ++node) {
      const bool may_be_root = node >= topology.hosts && reach[node].routes > 0;
      farthest[node] = std::max(farthest[node], may_be_root ? reach[node].hops : UINT32_MAX);
    }
  }
  const uint32_t least = std::ranges::min(farthest);
  std::vector<uint32_t> best;
  for (uint32_t node = 0; node < farthest.size(); ++node) {
    if (farthest[node] == least) best.push_back(node);
  }
  return best[number % best.size()];
}

Topology Without(const Topology& topology, const std::vector<bool>& left_out) {
  Topology rest{.hosts = topology.hosts, .nodes = topology.nodes};
  for (uint32_t link = 0; link < topology.links.size(); ++link) {
    if (!left_out[link]) rest.links.push_back(topology.links[link]);
  }
  return rest;
}

// By link: whether its cable is among `avoided`. If that would part the leaves, none is: the first
// packet to meet a dead link then names it.
std::vector<bool> FindLeftOut(const Topology& topology, std::span<const uint32_t> avoided,
                              const std::set<uint32_t>& leaves) {
  std::vector<bool> left_out(topology.links.size());
  for (const uint32_t link : avoided) left_out[link] = left_out[Reverse(link)] = true;
  const std::vector<Reach> reach = ReachFrom(Without(topology, left_out), *leaves.begin());
  if (std::ranges::any_of(leaves, [&reach](uint32_t leaf) { return reach[leaf].routes == 0; })) {
    left_out.assign(left_out.size(), false);
  }
  return left_out;
}

void AddElements(std::span<std::byte> sum, std::span<const std::byte> more) {
  for (size_t at = 0; at < more.size(); at += sizeof(uint32_t)) {
    uint32_t one = 0;
    uint32_t other = 0;
    std::memcpy(&one, &sum[at], sizeof(one));
    std::memcpy(&other, &more[at], sizeof(other));
    one += other;
    std::memcpy(&sum[at], &one, sizeof(one));
  }
}

}  // namespace

Reduction::Reduction(World& world, const Topology& topology, std::span<const uint32_t> uplinks,
                     uint32_t number, uint8_t priority, bool has_payload, ReductionUser& user)
    : world_(&world),
      topology_(&topology),
      user_(&user),
      number_(number),
      priority_(priority),
      has_payload_(has_payload),
      window_(kWindowBytes / world.spec.mtu) {
  for (const uint32_t uplink : uplinks) {
    const auto rank = static_cast<uint32_t>(ranks_.size());
    rank_of_[Reverse(uplink)] = rank;
    ranks_.push_back({.uplink = uplink, .has_result = std::vector<bool>(window_)});
    HostPortOf(world, uplink).Attach(*this, rank);
  }
}

void Reduction::BuildTree() {
  const Topology& topology = *topology_;
  std::set<uint32_t> leaves;
  for (const Rank& rank : ranks_) leaves.insert(topology.links[rank.uplink].to);
  const std::vector<bool> left_out = FindLeftOut(topology, avoided_, leaves);
  const RouteFinder finder(Without(topology, left_out));
  const std::vector<Reach> reach = finder.From(ChooseRoot(topology, finder, leaves, number_));
  std::unordered_map<uint32_t, uint32_t> ways_up;  // By switch.
  for (uint32_t link = 0; link < topology.links.size(); ++link) {
    const uint32_t from = topology.links[link].from;
    const uint32_t to = topology.links[link].to;
    if (!left_out[link] && std::min(from, to) >= topology.hosts &&
        reach[to].hops < reach[from].hops) {
      ways_up.try_emplace(from, link);
    }
  }

  nodes_.clear();
  places_.clear();
  for (const Rank& rank : ranks_) {
    for (std::optional<uint32_t> link = rank.uplink; link;) {
      const uint32_t parent = topology.links[*link].to;
      const bool was_in_tree = nodes_.contains(parent);
      Join(*link, parent);
      link.reset();
      if (!was_in_tree && ways_up.contains(parent)) link = nodes_[parent].up = ways_up[parent];
    }
  }
}

void Reduction::Join(uint32_t uplink, uint32_t parent) {
  Node& node = nodes_[parent];
  places_[uplink] = static_cast<uint32_t>(node.down.size());
  node.down.push_back(Reverse(uplink));
  if (!node.slots.empty()) return;
  node.slots.resize(window_);
  for (uint32_t i = 0; i < window_; ++i) {
    node.slots[(first_piece_ + i) % window_].piece = first_piece_ + i;
  }
}

void Reduction::Begin(Time at, uint64_t bytes) {
  const Picoseconds start = ToPicoseconds(at.time_since_epoch());
  bytes_ = bytes;
  first_piece_ = end_piece_;
  end_piece_ += static_cast<uint32_t>((bytes + world_->spec.mtu - 1) / world_->spec.mtu);
  if (std::vector<uint32_t> avoided = world_->detours.AvoidedAt(start);
      nodes_.empty() || avoided != avoided_) {
    avoided_ = std::move(avoided);
    BuildTree();
  }
  for (Rank& rank : ranks_) {
    rank.begins_at = NextRunning(rank, start);
    HostPortOf(*world_, rank.uplink).Wake();
  }
}

Picoseconds Reduction::NextRunning(const Rank& rank, Picoseconds time) const {
  return world_->pauses[topology_->links[rank.uplink].from].NextUp(time, kForever);
}

Picoseconds Reduction::NextDue(uint32_t rank) const {
  const Rank& own = ranks_[rank];
  return is_stopped_ || own.next == end_piece_ || own.next - own.awaited == window_ ? kForever
                                                                                    : own.begins_at;
}

Packet* Reduction::Take(uint32_t rank) {
  if (NextDue(rank) > world_->now()) return nullptr;
  const uint32_t piece = ranks_[rank].next++;
  const uint64_t offset = uint64_t{piece - first_piece_} * world_->spec.mtu;
  const auto size = static_cast<uint32_t>(std::min<uint64_t>(world_->spec.mtu, bytes_ - offset));
  Packet* packet = world_->packets.Take();
  *packet = {.datagram = {.traffic_class = verbs::TrafficClassOf(priority_, 0),
                          .immediate = piece,
                          .payload = std::move(packet->datagram.payload),
                          .hollow_bytes = has_payload_ ? 0 : size,
                          .user_bytes = size},
             .reduction = this};
  packet->datagram.payload.resize(has_payload_ ? size : 0);
  user_->Fill(rank, offset, packet->datagram.payload);
  return packet;
}

bool Reduction::DiscardIfCorrupt(Packet* packet) {
  if (!packet->datagram.corrupt && !is_stopped_) return false;
  if (!std::exchange(is_stopped_, true)) {
    user_->OnLost(packet->link, "was found corrupt at the end of");
  }
  world_->packets.Give(packet);
  return true;
}

void Reduction::AtSwitch(uint32_t node, uint32_t link, Packet* packet) {
  if (DiscardIfCorrupt(packet)) return;
  // A late duplicate of an earlier collective may be outside the present tree.
  if (packet->datagram.immediate - first_piece_ >= end_piece_ - first_piece_) {
    return world_->packets.Give(packet);
  }
  Node& here = nodes_.at(node);
  const bool is_result = here.up == Reverse(link);
  if (!is_result && !Add(here, places_.at(link), *packet)) return world_->packets.Give(packet);
  if (is_result || !here.up) return SendDown(here, packet);
  SwitchPortOf(*world_, *here.up).Forward(packet);
}

bool Reduction::Add(Node& node, uint32_t child, Packet& packet) const {
  Slot& slot = node.slots[packet.datagram.immediate % window_];
  slot.is_heard.resize(node.down.size());
  if (slot.piece != packet.datagram.immediate || slot.is_heard[child]) {
    return false;  // A duplicate.
  }
  slot.is_heard[child] = true;
  if (slot.children_heard++ == 0) {
    slot.sum = packet.datagram.payload;
  } else {
    AddElements(slot.sum, packet.datagram.payload);
  }
  if (slot.children_heard < node.down.size()) return false;
  packet.datagram.payload.swap(slot.sum);
  slot.piece += window_;
  slot.children_heard = 0;
  slot.is_heard.clear();
  return true;
}

void Reduction::SendDown(const Node& node, Packet* packet) {
  for (const uint32_t link : node.down) {
    Packet* copy = world_->packets.Take();
    *copy = *packet;
    SwitchPortOf(*world_, link).Forward(copy);
  }
  world_->packets.Give(packet);
}

void Reduction::AtHost(Packet* packet) {
  if (DiscardIfCorrupt(packet)) return;
  const uint32_t number = rank_of_.at(packet->link);
  Rank& rank = ranks_[number];
  const Datagram& datagram = packet->datagram;
  const uint32_t piece = datagram.immediate;
  if (piece - rank.awaited < window_ && !rank.has_result[piece % window_]) {
    rank.has_result[piece % window_] = true;
    while (rank.has_result[rank.awaited % window_]) {
      rank.has_result[rank.awaited++ % window_] = false;
    }
    world_->tally.RecordArrival(world_->now(), *packet, Arrival::kDelivered);
    const Picoseconds seen =
        rank.awaited == end_piece_ ? NextRunning(rank, world_->now()) : world_->now();
    if (seen == world_->now()) {
      Deliver(number, datagram);
    } else if (seen != kForever) {
      world_->loop.At(seen, [this, number, datagram] { Deliver(number, datagram); });
    }
    HostPortOf(*world_, rank.uplink).Wake();
  }
  world_->packets.Give(packet);
}

void Reduction::Deliver(uint32_t rank, const Datagram& datagram) {
  if (is_stopped_) return;
  user_->OnResult(rank, uint64_t{datagram.immediate - first_piece_} * world_->spec.mtu,
                  datagram.user_bytes, datagram.payload);
}

void Reduction::OnLost(uint32_t link, PacketEvent why) {
  if (std::exchange(is_stopped_, true)) return;
  user_->OnLost(link, why == PacketEvent::kBufferFull ? "met a full buffer before" : "was lost on");
}

}  // namespace mprud::sim
