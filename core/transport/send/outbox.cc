#include "core/transport/send/outbox.h"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <optional>
#include <utility>

namespace mprud {
namespace {

constexpr uint32_t kSegmentsInARow = 8;
constexpr int64_t kFewChunks = 64;
constexpr Duration kLeastPatience = std::chrono::microseconds(200);

}  // namespace

Outbox::Outbox(const Means& means, const Ties& ties, const Position& first)
    : operations_(means.operations),
      copier_(means.copier),
      transmitter_(ties.routes.transmitter()),
      counters_(ties.counters),
      rare_(ties.rare),
      patience_(std::max(kLeastPatience, means.cadence / 256)),
      mtu_(ties.MtuAt(first)),
      chunk_bytes_(ties.ChunkBytesAt(first)),
      priority_(ties.routes.priority()),
      is_forecast_(first.is_forecast),
      unsent_number_(MessageNumber::First(first.numbers.message)),
      bodies_(ChunkNumber::First(first.numbers.chunk)),
      completed_(unsent_number_),
      next_segment_(SegmentNumber::First(first.numbers.segment)),
      end_segment_(next_segment_),
      limit_(next_segment_.Nearest(first.segment_limit)) {}

void Outbox::CheckInvariants() const {
  assert(open_.empty() <= (backlog_bytes_ == 0 && bodies_.empty()) && "only open sends count");
  assert(next_segment_ <= end_segment_ && "only segments that were cut are sent");
  assert((unsent_ == nullptr || (!open_.empty() && completed_ <= unsent_number_)) &&
         "what is unsent is open");
  assert((unsent_ == nullptr || unsent_->end_segment > next_segment_));
}

void Outbox::Inherit(Legacy legacy) {
  part_failure_ = legacy.part_failure;
  finished_ = legacy.finished;
  answered_ = legacy.answered;
  for (inherited_end_ = completed_; !legacy.open.empty(); ++inherited_end_) Push(legacy.open.Pop());
}

bool Outbox::CatchUp(MessageNumber delivered, Code refusal, ChunkNumber first_chunk) {
  const MessageNumber end = delivered + (refusal != Code::kOk ? 1 : 0);
  if (end < completed_ || end > inherited_end_) return false;
  while (completed_ < end) Finish(completed_ < delivered ? Code::kOk : refusal, true);
  unsent_ = open_.front();
  unsent_number_ = completed_;
  LayAgain(first_chunk, 0);
  return true;
}

void Outbox::LeadWith(uint32_t chunks) {
  Operation* first = open_.front();
  chunks =
      static_cast<uint32_t>(std::clamp<int64_t>((limit_ - next_segment_ - 2) * 7 / 8, 0, chunks));
  if (chunks == 0 || !first->has_body || first->first_segment != next_segment_) return;
  LayAgain(first->body.first, chunks);
}

// Nothing of them has been sent, so all the open messages can be numbered again.
void Outbox::LayAgain(ChunkNumber first_chunk, uint32_t leading) {
  end_segment_ = next_segment_;
  bodies_ = BodyQueue(first_chunk);
  for (Operation* send = open_.front(); send != nullptr; send = send->next) {
    Lay(*send, std::exchange(leading, 0));
  }
}

// Cuts a message into segments and a body. `leading` chunks go as segments too.
void Outbox::Cut(Operation& send, uint32_t leading) {
  send.record.length = send.record.verb == wire::Verb::kWrite ? wire::kTailBytes : 0;
  const uint64_t front = send.bytes - send.record.length;

  // Where slots are likely to be waiting, no chunk is worth a copy.
  const bool is_awaited = is_forecast_ && send.record.verb == wire::Verb::kSend &&
                          (send.record.flags & wire::Record::kMore) == 0;
  send.stream_bytes = static_cast<uint32_t>(
      front <= wire::kMaxSmallBytes && !is_awaited
          ? front
          : std::min(front, front % chunk_bytes_ + uint64_t{leading} * chunk_bytes_));
  const uint32_t per_segment = mtu_ - wire::kSegmentHeaderBytes;
  send.first_segment = end_segment_;
  end_segment_ +=
      (wire::EncodedBytes(send.record) + send.stream_bytes + per_segment - 1) / per_segment;
  send.end_segment = end_segment_;
  bundle_room_ = 0;

  send.has_body = front > send.stream_bytes;
  if (!send.has_body) return;
  send.body.is_repaired = false;
  send.body.is_awaited = is_awaited;
  send.body.bytes = front - send.stream_bytes;
  OnMoved(send);
  bodies_.Push(&send.body, send.body.bytes / chunk_bytes_);
}

void Outbox::OnMoved(Operation& send) {
  if (!send.has_body) return;
  send.body.data = send.data + send.stream_bytes;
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
  // Among several queue pairs the device would shuffle them, and each that is early costs a copy.
  // That matters unless chunks are the bulk. But one queue pair's paths may all be in trouble.
  const bool keeps_order = paths.is_sprayed() && paths.are_alike() &&
                           bodies_.end() - ledger.chunks().base() <= kFewChunks;
  const auto find_path = [&] {
    if (path && ++in_a_row < kSegmentsInARow && outlet.CanSendShared(*path, now)) return true;
    in_a_row = 0;
    if (paths.load().window().is_paced()) {
      path = outlet.PickPathInOrder(paths.good(), now);
      return path.has_value();
    }
    const bool follows = keeps_order && paths.load().in_flight() > 0;
    path = follows ? outlet.PickPathInOrder(paths.prompt(), now) : std::nullopt;
    if (!path) path = outlet.PickPath(paths.prompt(), now);
    if (!path) path = outlet.PickPath(paths.open() - paths.prompt(), now);
    return path.has_value();
  };

  Cursor repair{.send = open_.front(), .message = completed_};
  for (Ledger::LostSegments& lost = ledger.lost_segments(); !lost.empty();) {
    const SegmentNumber number = lost.Lowest();
    if (!ledger.segments().Contains(number)) {
      if (number >= limit_ || !find_path()) return;
      for (; repair.send->end_segment <= number; ++repair.message) repair.send = repair.send->next;
      repair.send->is_repaired = !IsTiny(*repair.send);
      repair.segment = number;
      ++counters_.retransmissions;
      rare_.Note("segment_repaired");
      Send(repair, {path.value_or(0), true, now}, outlet);
    }
    lost.Remove(number);
  }

  const SegmentNumber limit = std::min(limit_, ledger.segments().limit());
  Cursor at{unsent_, unsent_number_, next_segment_};
  while (at.send != nullptr && at.segment < limit && find_path()) {
    Send(at, {path.value_or(0), false, now}, outlet);
  }
  unsent_ = at.send;
  unsent_number_ = at.message;
  next_segment_ = at.segment;
}

inline std::byte* Outbox::PutMessage(std::byte* out, const Operation& send, Memory last) const {
  out = wire::PutHead(out, send.record, send.target, send.whole, send.immediate);
  copier_.Copy(Memory(out), last, send.record.length);
  return out + send.record.length;
}

void Outbox::Send(Cursor& at, const Outlet::Departure& departure, Outlet& outlet) const {
  const Operation& send = *at.send;
  if (IsTiny(send)) return SendBundle(at, departure, outlet);

  at.send->ticket = transmitter_.ticket();
  // The record comes first in the stream, and always fits the first segment.
  const uint32_t per_segment = mtu_ - wire::kSegmentHeaderBytes;
  const uint32_t record_bytes = wire::EncodedBytes(send.record);
  const uint32_t start = static_cast<uint32_t>(at.segment - send.first_segment) * per_segment;
  const uint32_t from = std::max(start, record_bytes) - record_bytes;
  const uint32_t to = std::min(start + per_segment - record_bytes, send.stream_bytes);

  const uint64_t front = send.bytes - send.record.length;
  std::byte* end = outlet.BeginSegment(wire::Type::kSegment, departure.path,
                                       sizeof(wire::Segment) + wire::kLongestRecord);
  end = wire::Put(end, wire::Segment{at.segment.wire(), send.stream_bytes, front});
  if (start == 0) {
    end = PutMessage(end, send, send.data + front);
  }
  outlet.EndSegment(departure, at.segment, end, start == 0 ? send.record.length : 0,
                    (send.data + from).ToSend(to - from));
  if (++at.segment < send.end_segment) return;
  at.send = send.next;
  ++at.message;
}

void Outbox::SendBundle(Cursor& at, const Outlet::Departure& departure, Outlet& outlet) const {
  std::byte* end =
      outlet.BeginSegment(wire::Type::kBundle, departure.path, mtu_ - sizeof(wire::Header));
  end = wire::Put(end, wire::Bundle{at.segment.wire(), at.message.wire()});
  uint32_t payload = 0;
  for (; at.send != nullptr && at.send->first_segment == at.segment; ++at.message) {
    const Operation& send = *at.send;
    end = PutMessage(end, send, send.data);
    if (!wire::IsAnswered(send.record.verb)) payload += send.record.length;
    at.send = send.next;
  }
  outlet.EndSegment(departure, at.segment, end, payload, {});
  ++at.segment;
}

bool Outbox::OnDelivered(MessageNumber delivered, Code refusal, const Ledger& ledger) {
  const MessageNumber end = delivered + (refusal != Code::kOk ? 1 : 0);
  if (end > unsent_number_) return false;
  while (completed_ < end) {
    const Operation& send = *open_.front();
    // A bundle's first messages can be delivered while the rest find no room.
    if (send.end_segment > ledger.segments().base() &&
        (send.next == nullptr || send.next->first_segment != send.first_segment)) {
      return false;
    }
    if (send.has_body && send.body.end > ledger.chunks().base()) return false;
    // A datagram that has arrived has been read. Only a second copy can still be waiting.
    Finish(completed_ < delivered ? Code::kOk : refusal,
           send.is_repaired || (send.has_body && send.body.is_repaired) ||
               completed_ < inherited_end_);
  }
  return true;
}

void Outbox::Cancel(MessageNumber delivered, Code code) {
  unsent_ = nullptr;
  while (!open_.empty()) Finish(completed_ < delivered ? Code::kOk : code, true);
}

inline void Outbox::Finish(Code code, bool device_may_hold_it) {
  Operation* send = open_.Pop();
  if (send->has_body) bodies_.Pop();
  backlog_bytes_ -= send->bytes;
  ++completed_;
  const bool is_answered = wire::IsAnswered(send->record.verb);
  if (code == Code::kOk) {
    counters_.messages_sent += send->role == Operation::Role::kCallers ? 1 : 0;
    counters_.bytes_sent += is_answered ? 0 : send->bytes;
  } else if (!is_answered) {
    send->event.code = code;
  } else if (send->partner != nullptr) {
    send->partner->event.code = code;
  }
  if (!device_may_hold_it && finished_.empty() && send->partner == nullptr) return HandOver(send);
  send->ticket = device_may_hold_it ? transmitter_.ticket() : 0;
  finished_.Push(send);
}

inline void Outbox::HandOver(Operation* send) {
  if (send->role == Operation::Role::kCallers && part_failure_ == Code::kOk) [[likely]] {
    return operations_.events.Push(send);
  }
  if (send->role == Operation::Role::kAnswer) return answered_.Push(send);
  if (part_failure_ != Code::kOk) send->event.code = std::exchange(part_failure_, Code::kOk);
  if (send->role == Operation::Role::kPart) part_failure_ = send->event.code;
  operations_.Finish(send);
}

Time Outbox::GiveBackFinished(Time now) {
  if (now >= patience_ends_) transmitter_.Expedite(finished_.front()->ticket, priority_);
  for (uint64_t passed = 0; is_waiting_for_device(); patience_ends_ = kNever) {
    const uint64_t ticket = finished_.front()->ticket;
    if (ticket > passed && !transmitter_.HasPassed(ticket, priority_)) {
      rare_.Note("send_held_by_device");
      // A queue that has stopped must not keep the caller's buffer for ever.
      return patience_ends_ = std::min(patience_ends_, now + patience_);
    }
    passed = std::max(passed, ticket);
    HandOver(finished_.Pop());
  }
  return kNever;
}

}  // namespace mprud
