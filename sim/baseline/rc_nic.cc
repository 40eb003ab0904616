#include "sim/baseline/rc_nic.h"

#include <algorithm>
#include <optional>

#include "sim/scenario/graph.h"

namespace mprud::sim::rc {
namespace {

constexpr uint32_t kHeaderBytes = kOverheadBytes - 12;  // Less UD's DETH and immediate.
constexpr uint32_t kFirstNumber = 2;                    // 0 and 1 are for management.

}  // namespace

RcNic::RcNic(Fabric& fabric, uint32_t host)
    : fabric_(fabric),
      port_(fabric.nic(host).info().ports.front()),
      queue_pairs_(kFirstNumber),
      alarm_(fabric, [this] { RunTimers(); }) {
  fabric.Plug(host, *this);
}

std::pair<uint32_t, uint32_t> RcNic::Join(QueuePairOwner& owner, RcNic& peer,
                                          QueuePairOwner& peer_owner, const Agreement& agreement) {
  const uint32_t own = next_number();
  const uint32_t other = peer.next_number() + (&peer == this ? 1 : 0);
  Create(owner, peer, other, agreement);
  peer.Create(peer_owner, *this, own, agreement);
  return {own, other};
}

const verbs::Gid& RcNic::AddressOf(uint32_t path) const {
  return port_.addresses[path % port_.addresses.size()].gid;
}

void RcNic::Create(QueuePairOwner& owner, const RcNic& peer, uint32_t peer_number,
                   const Agreement& agreement) {
  turns_[agreement.priority].MakeRoomFor(next_number());
  timeouts_.MakeRoomFor(next_number());
  queue_pairs_.push_back(std::make_unique<QueuePair>(
      QueuePair{.owner = owner,
                .number = next_number(),
                .peer_number = peer_number,
                .source = AddressOf(agreement.path),
                .destination = peer.AddressOf(agreement.path),
                .flow_label = agreement.flow_label,
                .priority = agreement.priority,
                .requester = Requester{port_.mtu, agreement.first_sequence},
                .responder = Responder{agreement.first_sequence},
                .dcqcn = Dcqcn{port_.rate}}));
  Census& census = counters_.queue_pairs;
  census.peak = std::max(census.peak, ++census.live);
}

void RcNic::Destroy(uint32_t number) {
  while (const auto request = queue_pairs_[number]->requester.PopAny()) {
    sends_ -= AddressesOf(request->bytes);
  }
  turns_[queue_pairs_[number]->priority].Cancel(number);
  timeouts_.Cancel(number);
  queue_pairs_[number].reset();
  --counters_.queue_pairs.live;
}

void RcNic::Post(uint32_t number, const Request& request) {
  sends_ += AddressesOf(request.bytes);
  queue_pairs_[number]->requester.Post(request, fabric_.now());
  Schedule(*queue_pairs_[number]);
}

void RcNic::Inspect(uint32_t number, ConnectionCounters& counters,
                    std::vector<PathCounters>& paths) const {
  const QueuePair& queue_pair = *queue_pairs_[number];
  counters.retransmissions += queue_pair.requester.retransmissions();
  counters.duplicates += queue_pair.responder.duplicates();
  paths.push_back(queue_pair.sent);
}

Time RcNic::NextTransmit(uint32_t /*port*/) const {
  if (!port_.active) return kNever;
  if (!answering_.empty()) return fabric_.now();
  Time earliest = kNever;
  for (const TimerHeap& turns : turns_) earliest = std::min(earliest, turns.earliest());
  return std::max(earliest, fabric_.now());
}

bool RcNic::Transmit(uint32_t /*port*/, Datagram& out) {
  if (!port_.active) return false;
  while (!answering_.empty()) {
    QueuePair* queue_pair = queue_pairs_[answering_.Pop()].get();
    if (queue_pair == nullptr) continue;
    Fill(*queue_pair, {queue_pair->responder.Next()}, out);
    if (queue_pair->responder.owes()) answering_.Push(queue_pair->number);
    return true;
  }
  return std::any_of(turns_.rbegin(), turns_.rend(),
                     [&](TimerHeap& turns) { return TransmitRequest(turns, out); });
}

bool RcNic::TransmitRequest(TimerHeap& turns, Datagram& out) {
  const Time now = fabric_.now();
  while (turns.earliest() <= now) {
    QueuePair& queue_pair = *queue_pairs_[turns.Pop()];
    const bool due = queue_pair.next_send() <= now;
    if (due) {
      Fill(queue_pair, queue_pair.requester.Next(now), out);
      queue_pair.dcqcn.OnSent(out.payload.size() + kHeaderBytes, now);
      ++queue_pair.sent.datagrams_sent;
      queue_pair.sent.bytes_sent += out.payload.size();
    }
    // Behind all that are waiting now.
    turns.RingBy(queue_pair.number, std::max(queue_pair.next_send(), now + Duration(1)));
    if (due) return true;
  }
  return false;
}

void RcNic::Fill(const QueuePair& queue_pair, const Outgoing& packet, Datagram& out) {
  out = {.source = queue_pair.source,
         .destination = queue_pair.destination,
         .flow_label = queue_pair.flow_label,
         .traffic_class = verbs::TrafficClassOf(queue_pair.priority, kEcnCapable),
         .source_queue_pair = queue_pair.number,
         .destination_queue_pair = queue_pair.peer_number,
         .payload = std::move(out.payload)};
  Encode(packet.headers, out);
  out.payload.assign(packet.payload.begin(), packet.payload.end());
  ++counters_.sent;
  if (packet.payload.empty() || observer_ == nullptr) return;
  const auto length = static_cast<uint32_t>(packet.payload.size());
  out.sources[0] = {packet.payload.data(), length, observer_->OnRead(packet.payload)};
  if (out.sources[0].label.user_payload) out.user_bytes = length;
}

Arrival RcNic::Receive(uint32_t /*port*/, const Datagram& datagram) {
  if (datagram.corrupt) {
    ++counters_.bad_crc;
    return Arrival::kBadCrc;
  }
  QueuePair* queue_pair = queue_pairs_.at(datagram.destination_queue_pair).get();
  if (queue_pair == nullptr) {
    ++counters_.unknown_queue_pair;
    return Arrival::kUnknownQueuePair;
  }
  const Headers headers = Decode(datagram);
  if (headers.kind == Headers::Kind::kSend || headers.kind == Headers::Kind::kWrite) {
    if (!OnRequest(*queue_pair, headers, datagram)) {
      ++counters_.no_receive;  // Out of sequence, or ahead of its receive.
      return Arrival::kNoReceive;
    }
  } else if (headers.kind == Headers::Kind::kCnp) {
    queue_pair->dcqcn.OnCnp(fabric_.now());
  } else {
    OnResponse(*queue_pair, headers);
  }
  ++counters_.delivered;
  return Arrival::kDelivered;
}

bool RcNic::OnRequest(QueuePair& queue_pair, const Headers& headers, const Datagram& datagram) {
  Responder& responder = queue_pair.responder;
  const bool owed = responder.owes();
  if ((datagram.traffic_class & kEcnCongested) == kEcnCongested) {
    responder.OnCongestion(fabric_.now());
  }
  const std::optional<Landing> landing = responder.OnRequest(
      headers, datagram.payload.size(), queue_pair.owner.receives_posted(), fabric_.now());
  if (!owed && responder.owes()) {
    answering_.Push(queue_pair.number);
    WakePort();
  }
  if (!landing) return false;

  std::span<std::byte> room = queue_pair.owner.Room(landing->message, landing->offset);
  room = room.first(std::min(room.size(), datagram.payload.size()));
  if (!room.empty() && observer_ != nullptr) {
    const Source& source = datagram.sources[0];
    observer_->OnWrite({.destination = room, .source = source.address, .label = source.label});
  }
  std::copy_n(datagram.payload.begin(), room.size(), room.begin());
  queue_pair.owner.OnLanded(*landing, datagram.payload.size());
  return true;
}

void RcNic::OnResponse(QueuePair& queue_pair, const Headers& headers) {
  queue_pair.requester.OnResponse(headers, fabric_.now());
  while (const auto request = queue_pair.requester.PopDone()) {
    sends_ -= AddressesOf(request->bytes);
    queue_pair.owner.OnAcknowledged(request->message);
  }
  Schedule(queue_pair);
}

// A port that is down keeps its packets, so a short outage costs only those under way.
void RcNic::SetPortActive(uint32_t /*port*/, bool active) {
  port_.active = active;
  WakePort();
}

void RcNic::Schedule(const QueuePair& queue_pair) {
  turns_[queue_pair.priority].RingBy(queue_pair.number,
                                     std::max(queue_pair.next_send(), fabric_.now()));
  timeouts_.RingBy(queue_pair.number, queue_pair.requester.deadline());
  alarm_.Set(timeouts_.earliest());
  WakePort();
}

void RcNic::RunTimers() {
  const Time now = fabric_.now();
  while (timeouts_.earliest() <= now) {
    QueuePair& queue_pair = *queue_pairs_[timeouts_.Pop()];
    if (queue_pair.requester.deadline() > now || queue_pair.requester.OnTimeout(now)) {
      Schedule(queue_pair);
    } else {
      ++counters_.queue_pair_errors;
      queue_pair.owner.OnRetriesExceeded();
    }
  }
  alarm_.Set(timeouts_.earliest());
}

void RcNic::WakePort() const {
  if (on_send_posted_) on_send_posted_(0);
}

}  // namespace mprud::sim::rc
