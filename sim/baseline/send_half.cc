#include "sim/baseline/send_half.h"

#include <bit>

#include "sim/baseline/parameters.h"

namespace mprud::sim::rc {
namespace {

// A slow sender asks sooner than every kPacketsPerAck, so that slowness alone is no timeout.
constexpr Duration kMaxAckRequestGap = kAckTimeout / 8;

}  // namespace

void SendHalf::Post(const Request& request, Time now) {
  const uint64_t packets = std::max<uint64_t>(1, (request.bytes.size() + mtu_ - 1) / mtu_);
  entries_.Push({.request = request, .first = end_, .end = end_ + packets});
  end_ += packets;
  if (deadline_ != kNever) return;
  deadline_ = now + kAckTimeout;
  asked_at_ = now;
}

Outgoing SendHalf::Cut(uint64_t sequence, Time now) {
  size_t place = 0;
  for (size_t step = std::bit_floor(entries_.size()); step > 0; step /= 2) {
    if (place + step < entries_.size() && entries_[place + step].first <= sequence) place += step;
  }
  const Entry& entry = entries_[place];
  const Request& request = entry.request;
  const uint64_t skipped = (sequence - entry.first) * mtu_;
  const std::span<const std::byte> rest = request.bytes.subspan(skipped);
  Headers headers{.kind = request.kind,
                  .sequence = sequence,
                  .first = sequence == entry.first,
                  .last = sequence + 1 == entry.end,
                  .message = static_cast<uint32_t>(request.message),
                  .offset = request.offset + skipped,
                  .length = static_cast<uint32_t>(request.bytes.size()),
                  .stripes = request.stripes};
  if (headers.last || ++unasked_ == kPacketsPerAck || now - asked_at_ >= kMaxAckRequestGap) {
    headers.ack_request = true;
    unasked_ = 0;
    asked_at_ = now;
  }
  if (sequence < sent_) ++retransmissions_;
  sent_ = std::max(sent_, sequence + 1);
  return {headers, rest.first(std::min<size_t>(rest.size(), mtu_))};
}

std::optional<uint64_t> SendHalf::Acknowledge(const Headers& headers) {
  const int64_t news =
      Ahead(headers.sequence + (headers.kind == Headers::Kind::kAck ? 1 : 0), acknowledged_);
  if (news < 0 || acknowledged_ + news > sent_) return std::nullopt;
  acknowledged_ += news;
  return news;
}

std::optional<Request> SendHalf::PopDone() {
  if (entries_.empty() || entries_[0].end > acknowledged_) return std::nullopt;
  return PopAny();
}

std::optional<Request> SendHalf::PopAny() {
  if (entries_.empty()) return std::nullopt;
  return entries_.Pop().request;
}

}  // namespace mprud::sim::rc
