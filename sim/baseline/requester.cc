#include "sim/baseline/requester.h"

#include <algorithm>

#include "sim/baseline/parameters.h"

namespace mprud::sim::rc {
namespace {

// A slow sender asks sooner than every kPacketsPerAck, so that slowness alone is no timeout.
constexpr Duration kMaxAckRequestGap = kAckTimeout / 8;

}  // namespace

void Requester::Post(const Request& request, Time now) {
  const uint64_t packets = std::max<uint64_t>(1, (request.bytes.size() + mtu_ - 1) / mtu_);
  entries_.Push({.request = request, .first = end_, .end = end_ + packets});
  end_ += packets;
  if (deadline_ != kNever) return;
  deadline_ = now + kAckTimeout;
  asked_at_ = now;
}

Time Requester::next_send() const {
  return next_ < std::min(end_, acknowledged_ + kSequenceSpace / 2 - 1) ? resume_at_ : kNever;
}

Outgoing Requester::Next(Time now) {
  while (entries_[cursor_].end <= next_) ++cursor_;
  const auto& [request, first, end] = entries_[cursor_];
  const std::span<const std::byte> rest = request.bytes.subspan((next_ - first) * mtu_);
  Headers headers{.kind = request.stripes == 0 ? Headers::Kind::kSend : Headers::Kind::kWrite,
                  .sequence = next_,
                  .first = next_ == first,
                  .last = next_ + 1 == end,
                  .message = static_cast<uint32_t>(request.message),
                  .offset = request.offset,
                  .length = static_cast<uint32_t>(request.bytes.size()),
                  .stripes = request.stripes};
  if (headers.last || ++unasked_ == kPacketsPerAck || now - asked_at_ >= kMaxAckRequestGap) {
    headers.ack_request = true;
    unasked_ = 0;
    asked_at_ = now;
  }
  if (next_ < sent_) ++retransmissions_;
  sent_ = std::max(sent_, ++next_);
  return {headers, rest.first(std::min<size_t>(rest.size(), mtu_))};
}

void Requester::OnResponse(const Headers& headers, Time now) {
  const bool ack = headers.kind == Headers::Kind::kAck;
  const int64_t news = Ahead(headers.sequence + (ack ? 1 : 0), acknowledged_);
  if (news < 0 || acknowledged_ + news > sent_) return;
  acknowledged_ += news;
  next_ = std::max(next_, acknowledged_);
  if (!ack) GoBack();

  const bool not_ready = headers.kind == Headers::Kind::kRnrNak;
  if (news == 0 && !not_ready) return;
  resume_at_ = not_ready ? now + kRnrDelay : now;
  deadline_ = acknowledged_ == end_ ? kNever : resume_at_ + kAckTimeout;
  retries_ = 0;
}

std::optional<Request> Requester::PopDone() {
  if (entries_.empty() || entries_[0].end > acknowledged_) return std::nullopt;
  return PopAny();
}

std::optional<Request> Requester::PopAny() {
  if (entries_.empty()) return std::nullopt;
  if (cursor_ > 0) --cursor_;
  return entries_.Pop().request;
}

bool Requester::OnTimeout(Time now) {
  GoBack();
  deadline_ = now + kAckTimeout;
  return ++retries_ <= kRetryCount;
}

void Requester::GoBack() {
  next_ = acknowledged_;
  cursor_ = 0;
}

}  // namespace mprud::sim::rc
