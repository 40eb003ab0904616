#include "core/transport/outbox.h"

#include <algorithm>
#include <chrono>

namespace mprud {
namespace {

constexpr uint32_t kSegmentsInARow = 8;
constexpr Duration kLeastPatience = std::chrono::microseconds(200);

}  // namespace

Outbox::Outbox(Resources& resources, ConnectionCounters& counters, uint32_t first_sequence,
               uint32_t mtu, uint32_t credit)
    : resources_(resources),
      counters_(counters),
      mtu_(mtu),
      bodies_(ChunkNumber::First(first_sequence)),
      completed_(MessageNumber::First(first_sequence)),
      next_segment_(SegmentNumber::First(first_sequence)),
      end_segment_(next_segment_),
      limit_(next_segment_ + credit) {}

void Outbox::Push(Operation* send) {
  Lay(*send, 0);
  backlog_bytes_ += send->event.size;
  open_.Push(send);
  if (unsent_ == nullptr) unsent_ = send;
}

void Outbox::LeadWith(uint32_t chunks) {
  Operation* first = open_.front();
  chunks =
      static_cast<uint32_t>(std::clamp<int64_t>((limit_ - next_segment_ - 2) * 7 / 8, 0, chunks));
  if (chunks == 0 || !first->has_body() || first->first_segment != next_segment_) return;
  // Nothing of them has been sent, so all the open messages can be numbered again.
  end_segment_ = next_segment_;
  bodies_ = BodyQueue(first->body.first);
  for (Operation* send = first; send != nullptr; send = send->next) {
    Lay(*send, send == first ? chunks : 0);
  }
}

// Cuts a message into segments and a body. `leading` chunks go as segments too.
void Outbox::Lay(Operation& send, uint32_t leading) {
  const uint64_t size = send.event.size;
  send.stream_bytes = static_cast<uint32_t>(
      size <= kMaxSmallMessage ? size : std::min(size, size % mtu_ + uint64_t{leading} * mtu_));
  const uint32_t per_segment = mtu_ - wire::kSegmentHeaderBytes;
  send.first_segment = end_segment_;
  end_segment_ += std::max(1U, (send.stream_bytes + per_segment - 1) / per_segment);
  send.end_segment = end_segment_;
  send.body.is_repaired = false;
  if (!send.has_body()) return;
  send.body.data = send.data + send.stream_bytes;
  send.body.bytes = size - send.stream_bytes;
  send.body.key = send.key;
  bodies_.Push(&send.body, send.body.bytes / mtu_);
}

bool Outbox::SetLimit(uint32_t limit) {
  const SegmentNumber before = std::exchange(limit_, next_segment_.Nearest(limit));
  return limit_ > before && before < end_segment_;
}

void Outbox::Transmit(Outlet& outlet, Ledger& ledger, const PathSet& paths, Time now) {
  // A few segments in a row share a path, which keeps them in order. Many would wait long in its
  // queue pair, since a device serves its queue pairs one datagram at a time.
  std::optional<uint32_t> path;
  uint32_t in_a_row = 0;
  const auto find_path = [&] {
    if (path && ++in_a_row < kSegmentsInARow && outlet.CanSendShared(*path, now)) return true;
    in_a_row = 0;
    path = outlet.PickPath(paths.prompt(), now);
    if (!path) path = outlet.PickPath(paths.open() - paths.prompt(), now);
    return path.has_value();
  };

  Operation* owner = open_.front();
  for (Ledger::LostSegments& lost = ledger.lost_segments(); !lost.empty();) {
    const SegmentNumber number = lost.Lowest();
    if (!ledger.segments().Contains(number)) {
      if (number >= limit_ || !find_path()) return;
      while (owner->end_segment <= number) owner = owner->next;
      owner->body.is_repaired = true;
      ++counters_.retransmissions;
      Send(*owner, number, path.value_or(0), true, outlet, now);
    }
    lost.Remove(number);
  }

  const SegmentNumber limit = std::min(limit_, ledger.segments().limit());
  while (unsent_ != nullptr && next_segment_ < limit && find_path()) {
    Send(*unsent_, next_segment_, path.value_or(0), false, outlet, now);
    if (++next_segment_ == unsent_->end_segment) unsent_ = unsent_->next;
  }
}

void Outbox::Send(Operation& send, SegmentNumber number, uint32_t path, bool is_repair,
                  Outlet& outlet, Time now) const {
  const uint32_t per_segment = mtu_ - wire::kSegmentHeaderBytes;
  const uint32_t offset = static_cast<uint32_t>(number - send.first_segment) * per_segment;
  outlet.SendSegment(
      path, number, {number.wire(), send.stream_bytes, send.event.size},
      {send.data + offset, std::min(per_segment, send.stream_bytes - offset), send.key}, is_repair,
      now);
}

bool Outbox::OnDelivered(MessageNumber delivered, bool refused, const Ledger& ledger) {
  while (completed_ < delivered + (refused ? 1 : 0)) {
    const Operation* send = open_.front();
    if (send == nullptr || send->end_segment > ledger.segments().base() ||
        (send->has_body() && send->body.end > ledger.chunks().base())) {
      return false;
    }
    // A datagram that has arrived has been read. Only a second copy can still be waiting.
    Finish(completed_ < delivered ? Code::kOk : Code::kTruncated, send->body.is_repaired);
  }
  return true;
}

void Outbox::Cancel(MessageNumber delivered, Code code) {
  unsent_ = nullptr;
  while (!open_.empty()) Finish(completed_ < delivered ? Code::kOk : code, true);
}

void Outbox::Finish(Code code, bool device_may_hold_it) {
  Operation* send = open_.Pop();
  if (send->has_body()) bodies_.Pop();
  backlog_bytes_ -= send->event.size;
  ++completed_;
  if (code == Code::kOk) {
    ++counters_.messages_sent;
    counters_.bytes_sent += send->event.size;
  }
  send->event.code = code;
  send->ticket = device_may_hold_it ? resources_.transmitter.ticket() : 0;
  (send->ticket == 0 && finished_.empty() ? resources_.events : finished_).Push(send);
}

Time Outbox::GiveBackFinished(Time now) {
  Transmitter& transmitter = resources_.transmitter;
  if (now >= patience_ends_) transmitter.Expedite(finished_.front()->ticket);
  for (uint64_t passed = 0; !finished_.empty(); patience_ends_ = kNever) {
    const uint64_t ticket = finished_.front()->ticket;
    if (ticket > passed && !transmitter.HasPassed(ticket)) {
      // A queue that has stopped must not keep the caller's buffer for ever.
      const Duration patience = std::max(kLeastPatience, resources_.config.peer_timeout / 256);
      return patience_ends_ = std::min(patience_ends_, now + patience);
    }
    passed = std::max(passed, ticket);
    resources_.events.Push(finished_.Pop());
  }
  return kNever;
}

}  // namespace mprud
