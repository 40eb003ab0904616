#include "core/transport/inbox.h"

#include <algorithm>
#include <cstring>

namespace mprud {
namespace {

// A whole window must fit the shared queue while its owner is not polling, with room for probes.
uint32_t MostCredit(const EndpointConfig& config) {
  return config.shared_depth - config.shared_depth / 4;
}

}  // namespace

uint16_t Inbox::FirstCredit(const EndpointConfig& config) {
  return static_cast<uint16_t>(std::clamp<int64_t>(std::min(config.buffers / 4, MostCredit(config)),
                                                   1, wire::SegmentSet::kSpan));
}

Inbox::Inbox(uint32_t first_sequence, uint32_t mtu, BodyQueue& bodies, Resources& resources,
             ConnectionCounters& counters)
    : mtu_(mtu),
      most_credit_(MostCredit(resources.config)),
      bodies_(bodies),
      events_(resources.events),
      counters_(counters),
      parking_(*resources.buffers, BufferPool::kParkedSegment),
      delivered_(MessageNumber::First(first_sequence)),
      applied_(SegmentNumber::First(first_sequence)),
      arrived_end_(applied_),
      arrived_(applied_) {}

void Inbox::Post(Operation* receive) {
  receive->event.size = 0;
  receive->stream_bytes = 0;
  receives_.Push(receive);
  if (filling_ == nullptr) filling_ = receive;
  ++unfilled_;
}

SegmentNumber Inbox::limit() const {
  const uint32_t room = parking_.room();
  // Not even a gap between parked segments could be filled.
  if (room == 0 && unfilled_ == 0) return arrived_.base();

  int64_t receivable = std::min(unfilled_, 1U);
  if (applied_ >= disordered_until_) {
    // Each receive takes at least one segment, and the one being filled says how many it lacks.
    const uint32_t lacking = matched_ ? filling_->stream_bytes - filled_bytes_ - 1 : 0;
    receivable = int64_t{unfilled_} + lacking / (mtu_ - wire::kSegmentHeaderBytes);
  }
  return std::min(applied_ + std::min(receivable + parking_.size() + room, wire::SegmentSet::kSpan),
                  arrived_.base() + most_credit_);
}

Inbox::Outcome Inbox::OnSegment(const wire::Segment& segment, wire::Bytes datagram) {
  const SegmentNumber number = applied_.Nearest(segment.number);
  if (number >= applied_ + wire::SegmentSet::kSpan ||
      sizeof(wire::Header) + datagram.size() > mtu_) {
    return Outcome::kInvalid;
  }
  if (arrived_.Contains(number)) return Outcome::kDuplicate;
  if (number > arrived_.base()) disordered_until_ = number + wire::SegmentSet::kSpan;
  if (number == applied_ && filling_ != nullptr && !broken_) {
    Apply(datagram);
  } else if (parking_.Park(number.value(), 0, datagram)) {
    ++counters_.parked;
  } else {
    return Outcome::kNoRoom;
  }
  arrived_.Insert(number);
  arrived_.Advance();
  arrived_end_ = std::max(arrived_end_, number + 1);
  Resume();
  return Outcome::kTaken;
}

void Inbox::ApplyParked() {
  while (applied_ < arrived_.base() && filling_ != nullptr && !broken_) {
    parking_.Collect(applied_.value(), [this](uint32_t, wire::Bytes datagram) { Apply(datagram); });
  }
}

void Inbox::Apply(wire::Bytes datagram) {
  const wire::Segment segment = wire::Take<wire::Segment>(datagram).value_or(wire::Segment{});
  Operation& receive = *filling_;
  if (!matched_ && !Match(segment)) broken_ = true;
  if (broken_ || datagram.size() > receive.stream_bytes - filled_bytes_) {
    broken_ = true;
    return;
  }
  if (filled_bytes_ < receive.capacity) {
    std::memcpy(receive.data + filled_bytes_, datagram.data(),
                std::min<uint64_t>(datagram.size(), receive.capacity - filled_bytes_));
  }
  ++applied_;
  filled_bytes_ += static_cast<uint32_t>(datagram.size());
  if (filled_bytes_ < receive.stream_bytes) return;
  filling_ = receive.next;
  --unfilled_;
  matched_ = false;
  filled_bytes_ = 0;
}

bool Inbox::Match(const wire::Segment& segment) {
  if (segment.front_bytes > wire::kMaxMessageBytes || segment.stream_bytes > segment.front_bytes) {
    return false;
  }
  const uint64_t body_bytes = segment.front_bytes - segment.stream_bytes;
  if (body_bytes > 0 && body_bytes % mtu_ != 0) return false;
  Operation& receive = *filling_;
  receive.event.size = segment.front_bytes;
  receive.stream_bytes = segment.stream_bytes;
  matched_ = true;
  if (body_bytes == 0) return true;
  const uint64_t skipped = std::min<uint64_t>(segment.stream_bytes, receive.capacity);
  receive.body.data = receive.data + skipped;
  receive.body.bytes = std::min(body_bytes, receive.capacity - skipped);
  receive.body.key = receive.key;
  bodies_.Push(&receive.body, body_bytes / mtu_);
  return true;
}

bool Inbox::Deliver(ChunkNumber settled) {
  bool changed = false;
  while (!refusing_ && receives_.front() != filling_) {
    const Operation& receive = *receives_.front();
    if (receive.has_body() && receive.body.end > settled) break;
    changed = true;
    // The count of delivered messages means success, so it waits until the sender knows better.
    refusing_ = receive.event.size > receive.capacity;
    if (refusing_) break;
    ++counters_.messages_received;
    counters_.bytes_received += receive.event.size;
    Finish(Code::kOk);
    ++delivered_;
  }
  return changed;
}

void Inbox::OnSenderKnows(uint32_t completed) {
  if (!refusing_ || delivered_.Nearest(completed) <= delivered_) return;
  Finish(Code::kTruncated);
  ++delivered_;
}

void Inbox::Cancel(Code code) {
  while (!receives_.empty()) Finish(refusing_ ? Code::kTruncated : code);
  filling_ = nullptr;
  unfilled_ = 0;
  matched_ = false;
  parking_.Clear();
}

void Inbox::Finish(Code code) {
  Operation* receive = receives_.Pop();
  if (receive->has_body()) bodies_.Pop();
  refusing_ = false;
  Complete(receive, code, events_);
}

}  // namespace mprud
