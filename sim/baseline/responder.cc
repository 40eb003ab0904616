#include "sim/baseline/responder.h"

#include <utility>

#include "sim/baseline/parameters.h"

namespace mprud::sim::rc {

using Kind = Headers::Kind;

std::optional<Landing> Responder::OnRequest(const Headers& headers, uint64_t payload_bytes,
                                            uint64_t receives, Time now) {
  const int64_t ahead = Ahead(headers.sequence, expected_);
  if (ahead < 0) {
    ++duplicates_;
    // A NAK that is waiting acknowledges just as much.
    if (headers.ack_request && !owes_answer_) Answer(Kind::kAck);
    return std::nullopt;
  }
  if (ahead == 0 && headers.first) {
    if (headers.kind == Kind::kWrite) message_ = headers.message;
    offset_ = headers.offset;
  }
  if (ahead > 0 && now < nak_allowed_) return std::nullopt;
  if (ahead > 0 || message_ >= receives) {
    Answer(ahead > 0 ? Kind::kSequenceNak : Kind::kRnrNak);
    nak_allowed_ = now + kNakInterval;
    return std::nullopt;
  }

  ++expected_;
  nak_allowed_ = now;
  // A NAK that is waiting still has to go: the packets that it was about were dropped.
  if (headers.ack_request && !owes_answer_) Answer(Kind::kAck);
  Landing landing{.message = message_, .offset = offset_};
  offset_ += payload_bytes;
  if (headers.last) {
    landing.stripes = headers.kind == Kind::kWrite ? headers.stripes : 1;
    ++message_;
  }
  return landing;
}

void Responder::OnCongestion(Time now) {
  if (now < cnp_allowed_) return;
  cnp_allowed_ = now + kCnpInterval;
  owes_cnp_ = true;
}

Headers Responder::Next() {
  if (std::exchange(owes_cnp_, false)) return {.kind = Kind::kCnp};
  owes_answer_ = false;
  return {.kind = answer_, .sequence = answer_ == Kind::kAck ? expected_ - 1 : expected_};
}

void Responder::Answer(Kind kind) {
  answer_ = kind;
  owes_answer_ = true;
}

}  // namespace mprud::sim::rc
