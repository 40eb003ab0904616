#include "sim/baseline/responder.h"

#include <utility>

namespace mprud::sim::rc {

std::optional<Landing> Responder::OnRequest(const Headers& headers, uint64_t payload_bytes,
                                            uint64_t first_unready, Time now) {
  using enum Headers::Kind;
  const int64_t ahead = Ahead(headers.sequence, expected_);
  if (ahead < 0) {
    CountDuplicate();
    if (headers.ack_request) AnswerUnlessOwed(kAck);
    return std::nullopt;
  }
  if (ahead == 0 && headers.first) {
    landing_ = {headers.kind == kSend ? following_ : headers.message, headers.offset};
  }
  if (ahead > 0 && now < nak_allowed_) return std::nullopt;
  if (ahead > 0 || !IsReady(landing_.message, first_unready)) {
    Answer(ahead > 0 ? kSequenceNak : kRnrNak);
    nak_allowed_ = now + kNakInterval;
    return std::nullopt;
  }

  ++expected_;
  nak_allowed_ = now;
  if (headers.ack_request) AnswerUnlessOwed(kAck);
  if (landing_.message < kAnswerBit) following_ = landing_.message + 1;
  return std::exchange(landing_, {landing_.message, landing_.offset + payload_bytes});
}

}  // namespace mprud::sim::rc
