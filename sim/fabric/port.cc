#include "sim/fabric/port.h"

#include <algorithm>

#include "sim/fabric/prefetch.h"

namespace mprud::sim {

Cable::Cable(Station& first_station, Port& first, Station& second_station, Port& second)
    : stations_{&first_station, &second_station}, ports_{&first, &second} {
  first.Plug(first_station, *this);
  second.Plug(second_station, *this);
}

void Port::Plug(Station& station, Cable& cable) {
  station_ = &station;
  cable_ = &cable;
}

ns3::Ptr<ns3::Channel> Port::GetChannel() const { return cable_; }

void Port::PrefetchBeyond() const {
  PrefetchObject(*cable_);
  world_->tally.Prefetch(link_);
}

void Port::Wake() {
  const Picoseconds at = std::max({NextDue(), free_at_, paused_until_, now()});
  if (at >= wake_at_) return;
  wake_at_ = at;
  world_->loop.At(at, this, Waiting(), [this] {
    if (wake_at_ <= now()) Serve();  // Otherwise an earlier wake-up has replaced this one.
  });
}

void Port::Serve() {
  wake_at_ = kForever;
  // A link that is down takes no time over a packet, so its whole queue goes at once.
  while (ready()) {
    Packet* packet = Take();
    if (packet == nullptr) break;
    Transmit(packet);
  }
  Wake();
}

void Port::Transmit(Packet* packet) {
  const Fate fate = faults_.Judge(now(), packet->datagram.size());
  const Picoseconds next_down = faults_.outages().NextDown(now());
  if (next_down == now()) {
    world_->Discard(link_, packet, PacketEvent::kFoundDown);
    return;
  }

  free_at_ = std::max(free_at_, now());  // Taking the packet may have sent a resume frame.
  if (fate.lost) {
    free_at_ = std::min(faults_.EndOfTransmission(free_at_, packet->wire_bytes()), next_down);
    world_->Discard(link_, packet, PacketEvent::kLost);
    return;
  }
  packet->link = link_;
  packet->counted = world_->tally.open();
  packet->datagram.corrupt |= fate.corrupt;
  packet->is_mangled |= fate.mangled;
  Launch(packet, delay_ + fate.delay + fate.hold, next_down);
  for (uint32_t i = 0; i < fate.duplicates; ++i) {
    Packet* copy = world_->packets.Take();
    *copy = *packet;
    Launch(copy, delay_ + fate.delay, next_down);
  }
}

void Port::Launch(Packet* packet, Picoseconds flight, Picoseconds next_down) {
  const Picoseconds sent = faults_.EndOfTransmission(free_at_, packet->wire_bytes());
  free_at_ = std::min(sent, next_down);
  if (sent + flight <= next_down) {
    world_->loop.At(sent + flight, this, packet, [this, packet] { Land(packet); });
  } else {
    world_->loop.At(next_down,
                    [this, packet] { world_->Discard(link_, packet, PacketEvent::kLost); });
  }
}

void Port::Land(Packet* packet) {
  if (packet->counted) world_->Record(link_, *packet, PacketEvent::kCarried);
  cable_->Deliver(*this, link_, packet);
}

void Port::SendPauseFrame(bool pause) {
  constexpr uint64_t kFrameBytes = 84;  // The shortest frame, with its preamble and gap.
  const Picoseconds start = std::max(free_at_, now());
  const Picoseconds next_down = faults_.outages().NextDown(start);
  const Picoseconds sent = faults_.EndOfTransmission(start, kFrameBytes);
  free_at_ = std::min(sent, next_down);
  const Picoseconds lands = std::max(sent + delay_ + faults_.DelayAt(start), last_frame_lands_);
  if (lands > next_down) return;
  last_frame_lands_ = lands;
  if (!pause) last_resume_lands_ = lands;
  world_->loop.At(lands, [this, pause] { world_->ports[Reverse(link_)]->OnPauseFrame(pause); });
}

void Port::OnPauseFrame(bool pause) {
  paused_until_ = pause ? std::min(now() + pause_time_, faults_.outages().NextDown(now())) : now();
  world_->tally.RecordPause(now(), link_, paused_until_);
  if (!pause) Wake();
}

bool Port::StaysPaused() const {
  const Port& other = *world_->ports[Reverse(link_)];
  return paused_until_ > now() && other.last_resume_lands_ < now() && other.IsLinkUp();
}

}  // namespace mprud::sim
