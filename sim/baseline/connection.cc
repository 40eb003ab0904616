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
  peer.Emit(Event::Kind::kConnectRequest);
}

void Connection::Accept(std::span<const std::byte> data) {
  peer_->info_.private_data.assign(data.begin(), data.end());
  Emit(Event::Kind::kConnected);
  peer_->Emit(Event::Kind::kConnected);
}

// Stripes are whole packets, so striping adds none. Short messages use the queue pairs in turn.
void Connection::Send(std::span<const std::byte> message, uint64_t tag) {
  const uint64_t mtu = nic_.mtu();
  const uint64_t packets = std::max<uint64_t>(1, (message.size() + mtu - 1) / mtu);
  const uint64_t stripes = std::min<uint64_t>(packets, queue_pairs_.size());
  const uint64_t number = first_send_ + sends_.size();
  sends_.push_back({.tag = tag, .size = message.size(), .stripes_left = stripes});
  uint64_t offset = 0;
  for (uint64_t stripe = 0; stripe < stripes; ++stripe) {
    const uint64_t share = packets / stripes + (stripe < packets % stripes ? 1 : 0);
    const uint64_t length = std::min(share * mtu, message.size() - offset);
    nic_.Post(queue_pairs_[(turn_ + stripe) % queue_pairs_.size()],
              {.bytes = message.subspan(offset, length),
               .message = number,
               .offset = offset,
               .stripes = queue_pairs_.size() == 1 ? 0 : static_cast<uint32_t>(stripes)});
    offset += length;
  }
  turn_ = (turn_ + packets) % queue_pairs_.size();
}

void Connection::Receive(std::span<std::byte> buffer, uint64_t tag) {
  nic_.receives() += AddressesOf(buffer);
  receives_.push_back({.buffer = buffer, .tag = tag});
}

void Connection::Close(Code own, Code peers) {
  peer_->End(peers);
  End(own);
}

void Connection::OnReceivePolled() {
  if (!open()) return;
  ++peer_->sends_polled_;
  peer_->CompleteSends();
}

ConnectionInfo Connection::Inspect() const {
  ConnectionInfo info = info_;
  info.counters.mtu = nic_.mtu();
  for (const uint32_t number : queue_pairs_) nic_.Inspect(number, info.counters, info.paths);
  return info;
}

std::span<std::byte> Connection::Room(uint64_t message, uint64_t offset) {
  const std::span<std::byte> buffer = receives_[message - first_receive_].buffer;
  return buffer.subspan(std::min(offset, buffer.size()));
}

void Connection::OnLanded(const Landing& landing, uint64_t bytes) {
  PostedReceive& receive = receives_[landing.message - first_receive_];
  receive.size += bytes;
  if (landing.stripes == 0) return;
  receive.whole = ++receive.stripes_done == landing.stripes;
  while (!receives_.empty() && receives_.front().whole) {
    const PostedReceive& oldest = receives_.front();
    ++info_.counters.messages_received;
    info_.counters.bytes_received += oldest.size;
    CompleteReceive(oldest.size > oldest.buffer.size() ? Code::kTruncated : Code::kOk);
  }
}

void Connection::OnAcknowledged(uint64_t message) {
  --sends_[message - first_send_].stripes_left;
  CompleteSends();
}

void Connection::CompleteSends() {
  for (; first_send_ < sends_polled_ && sends_.front().stripes_left == 0; ++first_send_) {
    ++info_.counters.messages_sent;
    info_.counters.bytes_sent += sends_.front().size;
    Emit(Event::Kind::kSent, Code::kOk, sends_.front().tag, sends_.front().size);
    sends_.pop_front();
  }
}

void Connection::CompleteReceive(Code code) {
  const PostedReceive& receive = receives_.front();
  nic_.receives() -= AddressesOf(receive.buffer);
  Emit(Event::Kind::kReceived, code, receive.tag, receive.size);
  receives_.pop_front();
  ++first_receive_;
}

void Connection::End(Code code) {
  info_ = Inspect();
  peer_ = nullptr;
  for (const uint32_t number : std::exchange(queue_pairs_, {})) nic_.Destroy(number);
  const Code cause = code == Code::kOk ? Code::kCancelled : code;
  for (const PostedSend& send : std::exchange(sends_, {})) {
    Emit(Event::Kind::kSent, cause, send.tag);
  }
  while (!receives_.empty()) CompleteReceive(cause);
  Emit(Event::Kind::kClosed, code);
}

void Connection::Emit(Event::Kind kind, Code code, uint64_t tag, uint64_t size) {
  emit_({.kind = kind, .code = code, .connection = id_, .tag = tag, .size = size});
}

}  // namespace mprud::sim::rc
