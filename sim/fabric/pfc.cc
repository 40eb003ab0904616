#include "sim/fabric/pfc.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "sim/fabric/deadlock.h"
#include "sim/fabric/switch.h"
#include "sim/fabric/world.h"

namespace mprud::sim {
namespace {

constexpr uint64_t kMaxHeaderBytes = 128;

// A look walks every paused queue.
constexpr Picoseconds kLookInterval = std::chrono::microseconds(100);

}  // namespace

Pfc::Pfc(World& world, const Topology& topology) : world_(&world) {
  const uint64_t packet_bytes = world.spec.mtu + kMaxHeaderBytes;
  for (uint32_t number = 0; number < topology.links.size(); ++number) {
    const Link& link = topology.links[number];
    const Link& back = topology.links[Reverse(number)];
    const double round_trip_bytes = std::chrono::duration<double>(link.delay + back.delay).count() *
                                    static_cast<double>(link.rate.bits_per_second) / 8;
    // The packet that crosses the line, the one that the frame waits for, and the one that the
    // sender has begun.
    const uint64_t headroom = static_cast<uint64_t>(round_trip_bytes) + 3 * packet_bytes;
    const uint64_t buffer = back.buffer_bytes.value_or(world.spec.buffer_bytes);
    const uint64_t pause_above = std::max(buffer, headroom + 3 * packet_bytes) - headroom;
    ingresses_.push_back({.headroom_bytes = headroom,
                          .pause_above_bytes = pause_above,
                          .resume_at_bytes = pause_above - 2 * packet_bytes,
                          .joins_switches = std::min(link.from, link.to) >= topology.hosts});
  }
}

bool Pfc::Hold(const Packet& packet) {
  Ingress& ingress = ingresses_[packet.link];
  const uint64_t held = ingress.held_bytes + packet.wire_bytes();
  if (held > ingress.pause_above_bytes + ingress.headroom_bytes &&
      !world_->ports[Reverse(packet.link)]->IsLinkUp()) {
    return false;
  }
  ingress.held_bytes = held;
  ingress.bytes_since_pause += packet.wire_bytes();
  // More than the headroom after a pause frame means that an outage has swallowed it.
  if (ingress.pausing ? ingress.bytes_since_pause > ingress.headroom_bytes
                      : held > ingress.pause_above_bytes) {
    Pause(packet.link);
  }
  return true;
}

void Pfc::Release(const Packet& packet) {
  Ingress& ingress = ingresses_[packet.link];
  ingress.held_bytes -= packet.wire_bytes();
  if (!ingress.pausing || ingress.held_bytes > ingress.resume_at_bytes) return;
  ingress.pausing = false;
  world_->ports[Reverse(packet.link)]->SendPauseFrame(/*pause=*/false);
}

void Pfc::Pause(uint32_t link) {
  Ingress& ingress = ingresses_[link];
  ingress.pausing = true;
  ingress.bytes_since_pause = 0;
  world_->ports[Reverse(link)]->SendPauseFrame(/*pause=*/true);
  if (std::exchange(ingress.renewal_due, true)) return;
  world_->loop.At(world_->now() + world_->ports[link]->pause_time() / 2,
                  [this, link] { Renew(link); });
}

void Pfc::Renew(uint32_t link) {
  ingresses_[link].renewal_due = false;
  if (!ingresses_[link].pausing) return;
  Pause(link);
  if (ingresses_[link].joins_switches && world_->now() >= next_look_) LookForDeadlock();
}

void Pfc::LookForDeadlock() {
  next_look_ = world_->now() + kLookInterval;
  std::vector<PausedLink> paused;
  for (uint32_t link = 0; link < ingresses_.size(); ++link) {
    const Ingress& ingress = ingresses_[link];
    if (!ingress.joins_switches || !ingress.pausing || !world_->ports[link]->StaysPaused()) {
      continue;
    }
    PausedLink& entry = paused.emplace_back(PausedLink{link, ingress.resume_at_bytes});
    SwitchPortOf(*world_, link).queue().ForEach([&entry](const Packet& packet) {
      entry.queued_bytes[packet.link] += packet.wire_bytes();
    });
  }
  std::vector<uint32_t> ring = FindDeadlock(std::move(paused));
  if (ring.empty()) return;
  world_->deadlock = std::move(ring);
  world_->loop.End(RunEnd::kDeadlock);
}

}  // namespace mprud::sim
