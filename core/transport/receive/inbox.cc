#include "core/transport/receive/inbox.h"

#include <algorithm>
#include <cassert>
#include <optional>

namespace mprud {
namespace {

// A whole window must fit the shared queue while its owner is not polling, with room for probes.
uint32_t MostCredit(const EndpointConfig& config) {
  return config.shared_depth - config.shared_depth / 4;
}

constexpr uint8_t kMostOverflows = 20;
constexpr int64_t kUsualSpan = wire::SegmentSpan(wire::kMinMtu);

bool IsOneSided(const Operation& operation) { return operation.record.verb != wire::Verb::kSend; }

}  // namespace

uint16_t Inbox::FirstCredit(const EndpointConfig& config) {
  return static_cast<uint16_t>(
      std::clamp<int64_t>(std::min(config.buffers / 4, MostCredit(config)), 1, kUsualSpan));
}

Inbox::Inbox(const Means& means, const Ties& ties, const Position& first, Placer& placer,
             const Takers& takers)
    : mtu_(ties.MtuAt(first)),
      chunk_bytes_(ties.ChunkBytesAt(first)),
      most_credit_(MostCredit(means.config)),
      served_(means.served),
      rare_(ties.rare),
      placer_(placer),
      matcher_(takers.matcher),
      responder_(takers.responder),
      counters_(ties.counters),
      parking_(means.buffers, means.copier, BufferPool::kParkedSegment),
      fence_(means.buffers, means.copier, placer),
      forecast_(first.is_forecast, chunk_bytes_, matcher_.history(), matcher_.receives(),
                placer.bodies()),
      stops_(ties.options.stops_at_failure && takers.responder != nullptr),
      begun_(MessageNumber::First(first.numbers.message)),
      delivered_(begun_),
      forecasts_from_(begun_ + (first.epoch == 0 ? 0 : 1)),
      applied_(SegmentNumber::First(first.numbers.segment)),
      arrived_(applied_) {
  arrived_.Reserve();
}

void Inbox::CheckInvariants() const {
  assert(applied_ <= arrived_.base() && "segments are applied in order, once they have arrived");
  assert(delivered_ <= begun_ && "only what has begun is delivered");
  assert((sealed_ || open_.empty() == (delivered_ == begun_)) && "the rest is open");
  assert((sealed_ || applied_ == arrived_.base() || !parking_.empty()) && "the rest is parked");
  assert((filling_ == nullptr || filling_ == open_.back()) && "segments go to the last message");
  assert((!refusing_ || open_.front()->event.code != Code::kOk) && "a refusal has a cause");
  assert((!open_.empty() || (fence_.empty() && !placer_.bodies().has_announced())) &&
         "nothing is left over");
}

// Whether the next message has been seen, and could not be given a place now.
bool Inbox::IsStuck() const {
  return sealed_ || lacked_fence_ || forecast_.has_missed() ||
         (is_doomed_ && filling_ == nullptr) || matcher_.is_starved() ||
         (waiting_ != nullptr && !waiting_->claim.is_granted) ||
         (lacked_room_ &&
          (responder_ != nullptr ? responder_->is_full() : served_.available() == 0));
}

// Even if the segment behind it could not be kept. Packing would forget the disorder.
bool Inbox::KnowsOfGap() const { return arrived_.base() + kUsualSpan <= disordered_until_; }

SegmentNumber Inbox::limit() const {
  const uint32_t room = parking_.room();
  const bool is_stuck = IsStuck();
  // Not even a gap between parked segments could be filled.
  if (room == 0 && is_stuck) return arrived_.base();

  // A receive is likely to take a segment, and the message being filled says how many it lacks.
  int64_t receivable = is_stuck ? 0 : matcher_.posted();
  if (filling_ != nullptr) {
    receivable +=
        1 + (filling_->stream_bytes - filled_bytes_ - 1) / (mtu_ - wire::kSegmentHeaderBytes);
  }
  // One loss costs all that cannot be parked behind it, so each calls for a longer narrow stretch.
  const bool is_wide =
      is_paced_ && (overflows_ == 0 || applied_ >= overflow_end_ + (kUsualSpan << overflows_));
  if (applied_ < disordered_until_ && !is_wide) receivable = std::min<int64_t>(receivable, 1);

  // The next message may need no receive.
  const int64_t credit = std::max<int64_t>(receivable + parking_.size() + room, 1);
  if (is_wide) return applied_ + std::min(credit, wire::SegmentSpan(mtu_));
  const SegmentNumber limit =
      std::min(applied_ + std::min(credit, kUsualSpan), arrived_.base() + most_credit_);
  return is_paced_ && !is_stuck && overflows_ > 0 ? std::max(limit, overflow_end_) : limit;
}

Inbox::Outcome Inbox::OnSegment(wire::Type type, uint32_t wire_number, wire::Bytes datagram) {
  const SegmentNumber number = applied_.Nearest(wire_number);
  if (number >= applied_ + wire::SegmentSpan(mtu_) ||
      sizeof(wire::Header) + datagram.size() > mtu_) {
    return Outcome::kInvalid;
  }
  if (arrived_.Contains(number)) return Outcome::kDuplicate;
  if (number > arrived_.base()) disordered_until_ = number + kUsualSpan;

  if (number != applied_ || !Apply(type, datagram)) {
    if (!parking_.Park(number.value(), static_cast<uint32_t>(type), Memory(datagram.data()),
                       datagram.size())) {
      if (is_paced_) {
        if (applied_ >= overflow_end_ && overflows_ < kMostOverflows) ++overflows_;
        overflow_end_ = std::max(overflow_end_, number + 1);
      }
      return Outcome::kNoRoom;
    }
    ++counters_.parked;
    rare_.Note("segment_parked");
  }
  if (number == arrived_.base()) {
    arrived_.InsertBelow(number + 1);
  } else {
    arrived_.Insert(number);
  }
  arrived_.Advance();
  if (!parking_.empty()) ApplyParked();
  return Outcome::kTaken;
}

void Inbox::ApplyParked() {
  while (applied_ < arrived_.base() && !IsStuck()) {
    const Buffer& parked = parking_.lowest();
    if (!Apply(static_cast<wire::Type>(parked.offset), {parked.data, parked.length})) return;
    parking_.FreeLowest();
  }
}

bool Inbox::Apply(wire::Type type, wire::Bytes datagram) {
  if (sealed_ || forecast_.has_missed()) return false;
  if (!(type == wire::Type::kBundle ? ApplyBundle(datagram) : ApplySegment(datagram))) return false;
  ++applied_;
  return true;
}

bool Inbox::Break() {
  broken_ = sealed_ = true;
  return false;
}

bool Inbox::ApplyBundle(wire::Bytes datagram) {
  const std::optional<wire::Bundle> bundle = wire::Take<wire::Bundle>(datagram);
  if (!bundle || filling_ != nullptr) return Break();
  // An earlier try may have taken some.
  int64_t taken = begun_ - begun_.Nearest(bundle->first_message);
  if (taken < 0) return Break();
  if (taken > 0) rare_.Note("bundle_resumed");

  wire::Message message;  // NOLINT(*-member-init): TakeMessage() fills it.
  while (!datagram.empty()) {
    if (!wire::TakeMessage(datagram, message)) return Break();
    if (taken-- > 0 || DeliverAtOnce(message)) continue;
    if (!Begin(message, 0, 0)) return false;
    Deliver();
  }
  return true;
}

// The common case of a tiny message: a send that fits its receive, with nothing open before it.
inline bool Inbox::DeliverAtOnce(const wire::Message& message) {
  if (message.record.verb != wire::Verb::kSend || has_open() || is_doomed_ || IsHeldByReads() ||
      !matcher_.Fits(message) || forecast_.is_watching()) {
    return false;
  }
  Operation* receive = matcher_.Match(message, message.record.length);
  CopyIn(parking_.copier(), *receive, 0, {message.last, message.record.length});
  Succeed(receive);
  delivered_ = ++begun_;
  has_news_ = true;
  lacked_room_ = false;
  return true;
}

bool Inbox::ApplySegment(wire::Bytes datagram) {
  const std::optional<wire::Segment> segment = wire::Take<wire::Segment>(datagram);
  if (!segment) return Break();
  if (filling_ == nullptr) {
    wire::Message message;  // NOLINT(*-member-init): TakeMessage() fills it.
    if (!wire::TakeMessage(datagram, message) || segment->front_bytes > wire::kMaxMessageBytes ||
        segment->stream_bytes > segment->front_bytes ||
        (segment->front_bytes - segment->stream_bytes) % chunk_bytes_ != 0) {
      return Break();
    }
    if (!Begin(message, segment->stream_bytes, segment->front_bytes)) return false;
    filling_ = open_.back();
    filled_bytes_ = 0;
  } else if (IsFenced(*filling_) && !fence_.has_room()) {
    lacked_fence_ = true;
    return false;
  }
  if (datagram.size() > filling_->stream_bytes - filled_bytes_) return Break();
  if (!Land(*filling_, filled_bytes_, datagram)) return Break();
  filled_bytes_ += static_cast<uint32_t>(datagram.size());
  if (filled_bytes_ < filling_->stream_bytes) return true;
  filling_ = nullptr;
  Deliver();
  return true;
}

// For a stream that stops at a failure.
bool Inbox::MayBegin(const wire::Message& message, uint64_t size) {
  lacked_fence_ = message.record.verb == wire::Verb::kWrite && size > wire::kTailBytes &&
                  !open_.empty() && !fence_.has_room();
  return !is_doomed_ && !lacked_fence_;
}

// The operation is the last to have begun. False if its bytes can be neither placed nor kept.
inline bool Inbox::Land(const Operation& operation, uint64_t offset, wire::Bytes bytes) {
  if (operation.record.verb == wire::Verb::kWrite && offset < operation.bytes && !bytes.empty()) {
    const bool is_fenced = IsFenced(operation);
    const bool lands_now =
        offset + bytes.size() >= operation.bytes && &operation == open_.front() && !IsHeldByReads();
    if (is_fenced || (!operation.has_body && operation.body.is_copy_only && !lands_now)) {
      if (is_fenced) rare_.Note("held_by_order");
      if (offset <= UINT32_MAX && fence_.Keep(begun_ - 1, static_cast<uint32_t>(offset), bytes)) {
        return true;
      }
      if (is_fenced) return false;
    }
  }
  CopyIn(parking_.copier(), operation, offset, bytes);
  return true;
}

inline bool Inbox::Begin(const wire::Message& message, uint32_t stream_bytes,
                         uint64_t front_bytes) {
  const uint64_t size = front_bytes + message.record.length;
  if (stops_ && !MayBegin(message, size)) return false;
  const Forecast::Verdict verdict = forecast_.is_on()
                                        ? forecast_.Check(message, stream_bytes, front_bytes)
                                        : Forecast::Verdict::kUnforeseen;
  if (verdict == Forecast::Verdict::kMissed) return false;
  Operation* operation = message.record.verb == wire::Verb::kSend && waiting_ == nullptr
                             ? matcher_.Match(message, size)
                             : Admit(message, size);
  lacked_room_ = operation == nullptr && waiting_ == nullptr && !matcher_.is_starved();
  if (operation == nullptr) return false;

  ++begun_;
  open_.Push(operation);
  operation->stream_bytes = stream_bytes;
  operation->has_body = front_bytes > stream_bytes;
  is_doomed_ = stops_ && operation->event.code != Code::kOk;
  if (!Land(*operation, front_bytes, {message.last, message.record.length})) {
    operation->has_body = false;
    return Break();
  }
  if (!operation->has_body || verdict == Forecast::Verdict::kForeseen) return true;

  Body& body = operation->body;
  const uint64_t skipped = std::min<uint64_t>(stream_bytes, operation->bytes);
  body.data = operation->data + skipped;
  body.bytes = std::min(front_bytes - stream_bytes, operation->bytes - skipped);
  body.is_copy_only = IsOneSided(*operation) && body.is_copy_only;
  placer_.bodies().Push(&body, (front_bytes - stream_bytes) / chunk_bytes_);
  if (IsFenced(*operation)) fence_.KeepBody(*operation);
  return true;
}

Operation* Inbox::Admit(const wire::Message& message, uint64_t size) {
  if (responder_ == nullptr || matcher_.is_gathering()) {
    Break();
    return nullptr;
  }
  if (waiting_ == nullptr) waiting_ = responder_->Admit(message, size);
  if (waiting_ == nullptr || !waiting_->claim.is_granted) return nullptr;
  return std::exchange(waiting_, nullptr);
}

inline void Inbox::Deliver() {
  while (!open_.empty() && open_.front() != filling_ && !refusing_) {
    const Operation& front = *open_.front();
    if (front.has_body && front.body.end > placer_.settled()) return;
    if (IsHeldByReads() && !Responder::Fetches(front)) return rare_.Note("held_by_reads");
    has_news_ = true;
    if (front.has_body) placer_.Commit(front.body);
    if (!fence_.empty()) fence_.Release(front, delivered_);
    // The count of delivered messages means success, so it waits until the sender knows better.
    // A read or atomic is refused in its answer, if the stream goes on.
    refusing_ = front.event.code != Code::kOk && (stops_ || !wire::IsAnswered(front.record.verb));
    if (refusing_) return;
    Succeed(PopOpen());
    ++delivered_;
    if (!stops_) continue;
    lacked_fence_ = false;
    if (!open_.empty()) fence_.OnFront(*open_.front(), delivered_);
  }
}

[[gnu::always_inline]] inline void Inbox::Succeed(Operation* operation) {
  if (IsOneSided(*operation)) return responder_->Execute(operation);
  counters_.messages_received += operation->role == Operation::Role::kCallers ? 1 : 0;
  counters_.bytes_received += operation->event.size;
  matcher_.Finish(operation, Code::kOk);
}

void Inbox::Fail(Operation* operation, Code code) {
  if (IsOneSided(*operation)) return responder_->Drop(operation, code);
  matcher_.Finish(operation, code);
}

inline Operation* Inbox::PopOpen() {
  Operation* operation = open_.Pop();
  if (operation->has_body) placer_.bodies().Pop();
  return operation;
}

void Inbox::Advance() {
  if (!broken_) Deliver();
  if (!parking_.empty()) ApplyParked();
  // Only the caller can end that wait, and others must not be kept from those ranges meanwhile.
  if (matcher_.is_starved() && responder_ != nullptr) responder_->DropHeldOver();
}

void Inbox::OnSenderKnows(uint32_t completed) {
  if (!refusing_ || stops_ || delivered_.Nearest(completed) <= delivered_) return;
  const Code code = refusal();
  refusing_ = false;
  Fail(PopOpen(), code);
  ++delivered_;
}

void Inbox::Cancel(Code code) {
  forecast_.Drop();
  while (!open_.empty()) {
    const Code cause = refusing_ ? refusal() : code;
    refusing_ = false;
    Fail(PopOpen(), cause);
  }
  if (waiting_ != nullptr) Fail(std::exchange(waiting_, nullptr), code);
  matcher_.Cancel(code);
  filling_ = nullptr;
  Seal();
  lacked_room_ = false;
  parking_.Clear();
  fence_.Clear();
}

void Inbox::Undo() {
  forecast_.Drop();
  Fifo<Operation> newest_first;
  while (!open_.empty()) newest_first.PushFront(PopOpen());
  matcher_.BeginUndoing();
  if (waiting_ != nullptr) responder_->Undo(std::exchange(waiting_, nullptr));
  while (!newest_first.empty()) {
    Operation* operation = newest_first.Pop();
    IsOneSided(*operation) ? responder_->Undo(operation) : matcher_.UndoMatch(operation);
  }
}

}  // namespace mprud
