#include "sim/baseline/selective.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>

#include "sim/baseline/parameters.h"

namespace mprud::sim::rc {
namespace {

// In the payload of an ACK, counted from the first packet that is missing.
struct ArrivedRun {
  uint32_t begin;
  uint32_t end;
};

bool IsLater(uint32_t stamp, uint32_t other) { return static_cast<int32_t>(stamp - other) > 0; }

}  // namespace

Duration SelectiveRequester::Timeout() const {
  Duration timeout = kFirstTimeout;
  if (round_trip_) {
    const Duration usual = *round_trip_ + std::max(*round_trip_, 4 * deviation_);
    timeout = kLeastTimeout * std::bit_ceil(static_cast<uint64_t>(usual / kLeastTimeout) + 1);
  }
  return std::min<Duration>(std::min(timeout, kAckTimeout) * (int64_t{1} << doublings_),
                            kAckTimeout);
}

Outgoing SelectiveRequester::Next(Time now) {
  const bool is_repeat = !lost_.empty();
  Outgoing packet = Cut(is_repeat ? lost_.extract(lost_.begin()).value() : sent(), now);
  Headers& headers = packet.headers;
  if (headers.kind == Headers::Kind::kSend) {
    headers.kind = Headers::Kind::kWrite;
    headers.stripes = 1;
  }
  if (!headers.last) headers.stripes = 0;
  headers.first = headers.last = true;
  headers.length = first_stamp_ + static_cast<uint32_t>(unjudged_.size());
  unjudged_.Push({headers.sequence, now});
  headers.ack_request |= is_repeat && lost_.empty();
  if (headers.ack_request) {
    asking_stamp_ = headers.length;
    set_deadline(std::min(deadline(), now + Timeout()));
  }
  return packet;
}

void SelectiveRequester::OnResponse(const Headers& headers, Time now,
                                    std::span<const std::byte> payload) {
  const std::optional<uint64_t> news = Acknowledge(headers);
  if (!news) return;
  lost_.erase(lost_.begin(), lost_.lower_bound(acknowledged()));
  if (headers.kind == Headers::Kind::kRnrNak) {
    if (acknowledged() < sent()) lost_.insert(acknowledged());
    resume_at_ = now + kRnrDelay;
  } else if (IsLater(headers.length, echoed_stamp_)) {
    OnEcho(headers.length, now);
    FindLosses(payload);
  } else if (news == 0) {
    return;
  }
  doublings_ = retries_ = 0;
  // While it has more to send and has asked nothing, no answer is late.
  const bool awaits_answer = IsLater(asking_stamp_, echoed_stamp_) || next_send() == kNever;
  set_deadline(acknowledged() == end()
                   ? kNever
                   : std::max(now, resume_at_) + (awaits_answer ? Timeout() : kAckTimeout));
}

void SelectiveRequester::OnEcho(uint32_t stamp, Time now) {
  echoed_stamp_ = stamp;
  if (stamp - first_stamp_ >= unjudged_.size()) return;
  arrived_sent_at_ = unjudged_[stamp - first_stamp_].at;
  const Duration sample = now - arrived_sent_at_;
  const Duration smooth = round_trip_.value_or(sample);
  deviation_ += (std::chrono::abs(sample - smooth) - deviation_) / 4;
  round_trip_ = smooth + (sample - smooth) / 8;
}

void SelectiveRequester::FindLosses(std::span<const std::byte> payload) {
  std::vector<ArrivedRun> runs(payload.size() / sizeof(ArrivedRun));
  if (!runs.empty()) std::memcpy(runs.data(), payload.data(), payload.size());

  const Duration patience = std::max(kLeastTimeout, round_trip_.value_or(Duration()) / 2);
  for (; !unjudged_.empty(); unjudged_.Pop(), ++first_stamp_) {
    const auto [sequence, at] = unjudged_[0];
    if (sequence < acknowledged()) continue;
    const auto run =
        std::ranges::upper_bound(runs, sequence - acknowledged(), {}, &ArrivedRun::end);
    if (run != runs.end() && run->begin <= sequence - acknowledged()) continue;
    if (at + patience > arrived_sent_at_) return;
    lost_.insert(sequence);  // Also if the ACK was too full to list it.
  }
}

bool SelectiveRequester::OnTimeout(Time now) {
  if (acknowledged() < sent()) lost_.insert(acknowledged());
  Timeout() == kAckTimeout ? ++retries_ : ++doublings_;
  set_deadline(now + Timeout());
  return retries_ <= kRetryCount;
}

std::optional<Landing> SelectiveResponder::OnRequest(const Headers& headers,
                                                     uint64_t /*payload_bytes*/,
                                                     uint64_t first_unready, Time /*now*/) {
  using enum Headers::Kind;
  const int64_t ahead = Ahead(headers.sequence, expected_);
  const uint64_t sequence = expected_ + ahead;
  const bool is_duplicate = ahead < 0 || contains(beyond_, sequence);
  if (!is_duplicate && !IsReady(headers.message, first_unready)) {
    if (ahead == 0) Answer(kRnrNak);
    return std::nullopt;
  }
  if (IsLater(headers.length, stamp_)) stamp_ = headers.length;
  bool answers = headers.ack_request;
  if (is_duplicate) {
    CountDuplicate();
  } else if (ahead > 0) {
    beyond_ += ByteRange(sequence, sequence + 1);
    if (answers) asked_until_ = std::max(asked_until_, sequence + 1);
  } else if (++expected_; !beyond_.empty() && beyond_.begin()->lower() == expected_) {
    answers |= expected_ < asked_until_;
    expected_ = beyond_.begin()->upper();
    beyond_.erase(beyond_.begin());
  }
  if (answers || (!beyond_.empty() && ++unanswered_ == kPacketsPerSelectiveAck)) {
    unanswered_ = 0;
    AnswerUnlessOwed(kSelectiveAck);
  }
  if (is_duplicate) return std::nullopt;
  return Landing{headers.message, headers.offset};
}

Headers SelectiveResponder::Write(Headers::Kind kind, std::vector<std::byte>& payload) const {
  for (const ByteRange& range : beyond_) {
    if (payload.size() == mtu_) break;
    const ArrivedRun run{static_cast<uint32_t>(range.lower() - expected_),
                         static_cast<uint32_t>(range.upper() - expected_)};
    const auto bytes = std::as_bytes(std::span(&run, 1));
    payload.insert(payload.end(), bytes.begin(), bytes.end());
  }
  return {.kind = kind, .sequence = expected_, .length = stamp_};
}

}  // namespace mprud::sim::rc
