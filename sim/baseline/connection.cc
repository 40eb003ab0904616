#include "sim/baseline/connection.h"

#include <algorithm>
#include <utility>

namespace mprud::sim::rc {

void Connection::Connect(Connection& peer, std::span<const Agreement> agreements,
                         std::span<const std::byte> data) {
  peer_ = &peer;
  peer.peer_ = this;
  for (const Agreement& agreement : agreements) {
    const auto [own, other] = nic_.Join(*this, peer.nic_, peer, agreement);
    queue_pairs_.push_back(own);
    peer.queue_pairs_.push_back(other);
  }
  peer.info_.private_data.assign(data.begin(), data.end());
  peer.Emit({.kind = Event::Kind::kConnectRequest});
}

void Connection::Accept(std::span<const std::byte> data) {
  peer_->info_.private_data.assign(data.begin(), data.end());
  Emit({.kind = Event::Kind::kConnected});
  peer_->Emit({.kind = Event::Kind::kConnected});
}

void Connection::Post(const Work& work) {
  const std::span<const std::byte> part = work.parts.front().bytes;
  const uint64_t message = first_posted_ + posted_.size();
  Posted& operation =
      posted_.emplace_back(Posted{.work = work,
                                  .bytes = {const_cast<std::byte*>(part.data()), part.size()},
                                  .receive = receives_needed_});
  operation.work.parts = {};
  if (operation.takes_receive()) ++receives_needed_;
  if (work.kind == Work::Kind::kRead) {
    nic_.receives() += AddressesOf(part);
    Stripe({.message = message, .kind = Headers::Kind::kRead}, /*takes_receive=*/false);
    return;
  }
  const bool is_send = work.kind == Work::Kind::kSend && queue_pairs_.size() == 1;
  operation.stripes_left = Stripe({.bytes = part,
                                   .message = message,
                                   .kind = is_send ? Headers::Kind::kSend : Headers::Kind::kWrite},
                                  !is_send && operation.takes_receive());
}

// Stripes are whole packets, so striping adds none. Short messages use the queue pairs in turn.
uint64_t Connection::Stripe(const Request& whole, bool takes_receive) {
  const uint64_t mtu = nic_.mtu();
  const uint64_t packets = std::max<uint64_t>(1, (whole.bytes.size() + mtu - 1) / mtu);
  const uint64_t stripes = std::min<uint64_t>(packets, queue_pairs_.size());
  Request request = whole;
  request.stripes = takes_receive ? static_cast<uint32_t>(stripes) : 0;
  for (uint64_t stripe = 0; stripe < stripes; ++stripe) {
    const uint64_t share = packets / stripes + (stripe < packets % stripes ? 1 : 0);
    request.bytes = whole.bytes.subspan(request.offset,
                                        std::min(share * mtu, whole.bytes.size() - request.offset));
    // The NIC answers a read by itself.
    const Time due = whole.message < kAnswerBit ? owner_.PayForRequest() : kAtOnce;
    nic_.Post(queue_pairs_[(turn_ + stripe) % queue_pairs_.size()], request, due);
    request.offset += request.bytes.size();
  }
  turn_ = (turn_ + packets) % queue_pairs_.size();
  return stripes;
}

void Connection::Receive(std::span<std::byte> buffer, uint64_t tag) {
  owner_.PayForRequest();
  nic_.receives() += AddressesOf(buffer);
  receives_.push_back({.buffer = buffer, .tag = tag});
}

void Connection::Close(Code own, Code peers) {
  peer_->End(peers);
  End(own);
}

void Connection::OnReceivePolled() {
  if (!open()) return;
  peer_->PostedAt(unpolled_.Pop()).has_taken_effect = true;
  TakeEffectInOrder();
}

ConnectionInfo Connection::Inspect() const {
  ConnectionInfo info = info_;
  info.counters.mtu = nic_.mtu();
  for (const uint32_t number : queue_pairs_) nic_.Inspect(number, info.counters, info.paths);
  return info;
}

uint64_t Connection::first_unready() const {
  const uint64_t receives = first_receive_ + receives_.size();
  const auto is_ready = [receives](const Posted& operation) {
    return operation.receive + (operation.takes_receive() ? 1 : 0) <= receives;
  };
  const std::deque<Posted>& theirs = peer_->posted_;
  return peer_->first_posted_ + (std::ranges::partition_point(theirs, is_ready) - theirs.begin());
}

std::span<std::byte> Connection::TargetOf(const Posted& operation) {
  if (operation.work.kind == Work::Kind::kSend) {
    return receives_[operation.receive - first_receive_].buffer;
  }
  return owner_.Resolve(operation.work.key, operation.work.address, operation.bytes.size());
}

void Connection::OnLanded(const Landing& landing, const Datagram& datagram) {
  const bool is_answer = landing.message >= kAnswerBit;
  Posted& operation =
      is_answer ? PostedAt(landing.message - kAnswerBit) : peer_->PostedAt(landing.message);
  if (operation.work.kind == Work::Kind::kRead && !is_answer) {
    operation.is_asked = true;
    return TakeEffectInOrder();
  }
  std::span<std::byte> room = is_answer ? operation.bytes : TargetOf(operation);
  room = room.subspan(std::min(landing.offset, room.size()));
  room = room.first(std::min(room.size(), datagram.size()));
  if (operation.work.kind == Work::Kind::kWrite && !room.empty() &&
      landing.offset + room.size() == operation.bytes.size()) {
    room = room.first(room.size() - 1);
    operation.last_source = datagram.sources[0];
    operation.last_source.address += room.size();
    if (!datagram.payload.empty()) operation.last_byte = datagram.payload.back();
  }
  nic_.Write(room, datagram.payload, datagram.sources[0]);
  operation.landed = operation.landed.value_or(0) + datagram.size();
  if (operation.landed != operation.bytes.size()) return;
  if (!is_answer) return TakeEffectInOrder();
  operation.has_taken_effect = true;
  CompleteInOrder();
}

void Connection::TakeEffectInOrder() {
  for (; next_effect_ < peer_->first_posted_ + peer_->posted_.size(); ++next_effect_) {
    Posted& operation = peer_->PostedAt(next_effect_);
    const uint64_t size = operation.bytes.size();
    const Work::Kind kind = operation.work.kind;
    if (kind == Work::Kind::kRead ? !operation.is_asked : operation.landed != size) break;
    // To the checkers a message takes effect when it is polled, and no write may come before that.
    if (kind == Work::Kind::kWrite && !operation.takes_receive() && !unpolled_.empty()) break;
    const std::span<std::byte> target = TargetOf(operation);
    if (kind == Work::Kind::kRead) {
      Stripe({.bytes = target, .message = next_effect_ + kAnswerBit, .kind = Headers::Kind::kWrite},
             /*takes_receive=*/false);
      continue;
    }
    ++info_.counters.messages_received;
    info_.counters.bytes_received += size;
    if (kind == Work::Kind::kWrite && size > 0) {
      nic_.Write(target.last(1), {&operation.last_byte, 1}, operation.last_source);
    }
    if (!operation.takes_receive()) {
      operation.has_taken_effect = true;
      owner_.OnWritten();
      continue;
    }
    unpolled_.Push(next_effect_);
    CompleteReceive(
        {.kind = kind == Work::Kind::kSend ? Event::Kind::kReceived : Event::Kind::kNotified,
         .code = size > target.size() ? Code::kTruncated : Code::kOk,
         .has_immediate = operation.work.immediate.has_value(),
         .size = size,
         .value = operation.work.immediate.value_or(0)});
  }
  peer_->CompleteInOrder();
}

// A read is done when its answer has landed, whatever becomes of the ACKs.
void Connection::OnAcknowledged(const Request& request) {
  if (request.message >= kAnswerBit || request.kind == Headers::Kind::kRead) return;
  --PostedAt(request.message).stripes_left;
  CompleteInOrder();
}

void Connection::CompleteInOrder() {
  while (!posted_.empty() && posted_.front().has_taken_effect &&
         posted_.front().stripes_left == 0) {
    ++info_.counters.messages_sent;
    info_.counters.bytes_sent += posted_.front().bytes.size();
    Complete(posted_.front(), Code::kOk);
    posted_.pop_front();
    ++first_posted_;
  }
}

void Connection::Complete(const Posted& operation, Code code) {
  Event::Kind kind =
      operation.work.kind == Work::Kind::kSend ? Event::Kind::kSent : Event::Kind::kWritten;
  if (operation.work.kind == Work::Kind::kRead) {
    kind = Event::Kind::kRead;
    nic_.receives() -= AddressesOf(operation.bytes);
  }
  Emit({.kind = kind, .code = code, .tag = operation.work.tag, .size = operation.bytes.size()});
}

void Connection::CompleteReceive(Event event) {
  nic_.receives() -= AddressesOf(receives_.front().buffer);
  event.tag = receives_.front().tag;
  Emit(event);
  receives_.pop_front();
  ++first_receive_;
}

void Connection::End(Code code) {
  info_ = Inspect();
  peer_ = nullptr;
  for (const uint32_t number : std::exchange(queue_pairs_, {})) nic_.Destroy(number);
  const Code cause = code == Code::kOk ? Code::kCancelled : code;
  for (const Posted& operation : std::exchange(posted_, {})) Complete(operation, cause);
  while (!receives_.empty()) CompleteReceive({.kind = Event::Kind::kReceived, .code = cause});
  Emit({.kind = Event::Kind::kClosed, .code = code});
}

void Connection::Emit(Event event) {
  event.connection = id_;
  owner_.Emit(event);
}

}  // namespace mprud::sim::rc
