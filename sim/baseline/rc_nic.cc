#include "sim/baseline/rc_nic.h"

#include <algorithm>
#include <optional>

#include "sim/baseline/requester.h"
#include "sim/baseline/responder.h"
#include "sim/baseline/selective.h"
#include "sim/nic/hollow.h"
#include "sim/scenario/graph.h"

namespace mprud::sim::rc {
namespace {

constexpr uint32_t kHeaderBytes = kOverheadBytes - 12;  // Less UD's DETH and immediate.
constexpr uint32_t kFirstNumber = 2;                    // 0 and 1 are for management.

}  // namespace

RcNic::RcNic(Fabric& fabric, const std::vector<verbs::PortInfo>& ports)
    : fabric_(fabric), queue_pairs_(kFirstNumber), alarm_(fabric, [this] { RunTimers(); }) {
  for (const verbs::PortInfo& info : ports) ports_.push_back({.info = info});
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
  const std::vector<verbs::Address>& addresses = ports_[path % ports_.size()].info.addresses;
  return addresses[path / ports_.size() % addresses.size()].gid;
}

void RcNic::Create(QueuePairOwner& owner, const RcNic& peer, uint32_t peer_number,
                   const Agreement& agreement) {
  const auto port = static_cast<uint32_t>(agreement.path % ports_.size());
  ports_[port].turns[agreement.priority].MakeRoomFor(next_number());
  timeouts_.MakeRoomFor(next_number());
  queue_pairs_.push_back(
      std::make_unique<QueuePair>(QueuePair{.owner = owner,
                                            .number = next_number(),
                                            .peer_number = peer_number,
                                            .port = port,
                                            .source = AddressOf(agreement.path),
                                            .destination = peer.AddressOf(agreement.path),
                                            .flow_label = agreement.flow_label,
                                            .priority = agreement.priority,
                                            .dcqcn = Dcqcn{ports_[port].info.rate}}));
  QueuePair& made = *queue_pairs_.back();
  if (agreement.is_selective) {
    made.requester = std::make_unique<SelectiveRequester>(mtu(), agreement.first_sequence);
    made.responder = std::make_unique<SelectiveResponder>(mtu(), agreement.first_sequence);
  } else {
    made.requester = std::make_unique<Requester>(mtu(), agreement.first_sequence);
    made.responder = std::make_unique<Responder>(agreement.first_sequence);
  }
  Census& census = counters_.queue_pairs;
  census.peak = std::max(census.peak, ++census.live);
}

void RcNic::Destroy(uint32_t number) {
  const QueuePair& queue_pair = *queue_pairs_[number];
  while (const auto request = queue_pair.requester->PopAny()) Release(*request);
  for (size_t i = 0; i < postings_.size(); ++i) {
    if (postings_[i].number == number) Release(postings_[i].request);
  }
  ports_[queue_pair.port].turns[queue_pair.priority].Cancel(number);
  timeouts_.Cancel(number);
  queue_pairs_[number].reset();
  --counters_.queue_pairs.live;
}

// The source of a read is not given back at any time that its owner could know.
void RcNic::Release(const Request& request) {
  if (request.message < kAnswerBit) sends_ -= AddressesOf(request.bytes);
}

void RcNic::Write(std::span<std::byte> destination, std::span<const std::byte> bytes,
                  const Source& source) {
  if (destination.empty()) return;
  if (observer_ != nullptr) {
    observer_->OnWrite(
        {.destination = destination, .source = source.address, .label = source.label});
  }
  if (!IsHollow(destination)) std::copy_n(bytes.begin(), destination.size(), destination.begin());
}

void RcNic::Post(uint32_t number, const Request& request, Time due) {
  if (request.message < kAnswerBit) sends_ += AddressesOf(request.bytes);
  if (due > fabric_.now() || (request.message < kAnswerBit && !postings_.empty())) {
    postings_.Push({number, request, due});
    return alarm_.Set(due);
  }
  queue_pairs_[number]->requester->Post(request, fabric_.now());
  Schedule(*queue_pairs_[number]);
}

void RcNic::Inspect(uint32_t number, ConnectionCounters& counters,
                    std::vector<PathCounters>& paths) const {
  const QueuePair& queue_pair = *queue_pairs_[number];
  counters.retransmissions += queue_pair.requester->retransmissions();
  counters.duplicates += queue_pair.responder->duplicates();
  paths.push_back(queue_pair.sent);
}

Time RcNic::NextTransmit(uint32_t port) const {
  if (!ports_[port].info.active) return kNever;
  if (!ports_[port].answering.empty()) return fabric_.now();
  Time earliest = kNever;
  for (const TimerHeap& turns : ports_[port].turns) earliest = std::min(earliest, turns.earliest());
  return std::max(earliest, fabric_.now());
}

bool RcNic::Transmit(uint32_t port, Datagram& out) {
  auto& [info, answering, by_priority] = ports_[port];
  if (!info.active) return false;
  while (!answering.empty()) {
    QueuePair* queue_pair = queue_pairs_[answering.Pop()].get();
    if (queue_pair == nullptr) continue;
    std::vector<std::byte> list;
    Fill(*queue_pair, {queue_pair->responder->Next(list)}, out);
    out.payload.assign(list.begin(), list.end());
    if (queue_pair->responder->owes()) answering.Push(queue_pair->number);
    return true;
  }
  return std::any_of(by_priority.rbegin(), by_priority.rend(),
                     [&](TimerHeap& turns) { return TransmitRequest(turns, out); });
}

bool RcNic::TransmitRequest(TimerHeap& turns, Datagram& out) {
  const Time now = fabric_.now();
  while (turns.earliest() <= now) {
    QueuePair& queue_pair = *queue_pairs_[turns.Pop()];
    const bool due = queue_pair.next_send() <= now;
    if (due) {
      const Time deadline = queue_pair.requester->deadline();
      Fill(queue_pair, queue_pair.requester->Next(now), out);
      if (queue_pair.requester->deadline() < deadline) {
        timeouts_.RingBy(queue_pair.number, queue_pair.requester->deadline());
        alarm_.Set(timeouts_.earliest());
      }
      queue_pair.dcqcn.OnSent(out.size() + kHeaderBytes, now);
      ++queue_pair.sent.datagrams_sent;
      queue_pair.sent.bytes_sent += out.size();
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
  const auto length = static_cast<uint32_t>(packet.payload.size());
  out.hollow_bytes = IsHollow(packet.payload) ? length : 0;
  out.payload.assign(packet.payload.begin(), packet.payload.end() - out.hollow_bytes);
  ++counters_.sent;
  if (packet.payload.empty() || observer_ == nullptr) return;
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
  if (headers.is_request()) {
    if (!OnRequest(*queue_pair, headers, datagram)) {
      ++counters_.no_receive;  // Out of sequence, or ahead of its receive.
      return Arrival::kNoReceive;
    }
  } else if (headers.kind == Headers::Kind::kCnp) {
    queue_pair->dcqcn.OnCnp(fabric_.now());
  } else {
    OnResponse(*queue_pair, headers, datagram);
  }
  ++counters_.delivered;
  return Arrival::kDelivered;
}

bool RcNic::OnRequest(QueuePair& queue_pair, const Headers& headers, const Datagram& datagram) {
  ReceiveHalf& responder = *queue_pair.responder;
  const bool owed = responder.owes();
  if ((datagram.traffic_class & kEcnCongested) == kEcnCongested) {
    responder.OnCongestion(fabric_.now());
  }
  const std::optional<Landing> landing = responder.OnRequest(
      headers, datagram.size(), queue_pair.owner.first_unready(), fabric_.now());
  if (!owed && responder.owes()) {
    ports_[queue_pair.port].answering.Push(queue_pair.number);
    WakePort(queue_pair.port);
  }
  if (landing) queue_pair.owner.OnLanded(*landing, datagram);
  return landing.has_value();
}

void RcNic::OnResponse(QueuePair& queue_pair, const Headers& headers, const Datagram& datagram) {
  queue_pair.requester->OnResponse(headers, fabric_.now(), datagram.payload);
  while (const auto request = queue_pair.requester->PopDone()) {
    Release(*request);
    queue_pair.owner.OnAcknowledged(*request);
  }
  Schedule(queue_pair);
}

// A port that is down keeps its packets, so a short outage costs only those under way.
void RcNic::SetPortActive(uint32_t port, bool active) {
  ports_[port].info.active = active;
  WakePort(port);
}

void RcNic::Schedule(const QueuePair& queue_pair) {
  ports_[queue_pair.port].turns[queue_pair.priority].RingBy(
      queue_pair.number, std::max(queue_pair.next_send(), fabric_.now()));
  timeouts_.RingBy(queue_pair.number, queue_pair.requester->deadline());
  alarm_.Set(timeouts_.earliest());
  WakePort(queue_pair.port);
}

void RcNic::RunTimers() {
  const Time now = fabric_.now();
  while (!postings_.empty() && postings_[0].due <= now) {
    const Posting posting = postings_.Pop();
    if (queue_pairs_[posting.number] == nullptr) continue;
    queue_pairs_[posting.number]->requester->Post(posting.request, now);
    Schedule(*queue_pairs_[posting.number]);
  }
  if (!postings_.empty()) alarm_.Set(postings_[0].due);
  while (timeouts_.earliest() <= now) {
    QueuePair& queue_pair = *queue_pairs_[timeouts_.Pop()];
    if (queue_pair.requester->deadline() > now || queue_pair.requester->OnTimeout(now)) {
      Schedule(queue_pair);
    } else {
      ++counters_.queue_pair_errors;
      queue_pair.owner.OnRetriesExceeded();
    }
  }
  alarm_.Set(timeouts_.earliest());
}

void RcNic::WakePort(uint32_t port) const {
  if (on_send_posted_) on_send_posted_(port);
}

}  // namespace mprud::sim::rc
