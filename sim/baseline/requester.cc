#include "sim/baseline/requester.h"

#include <algorithm>
#include <optional>

#include "sim/baseline/parameters.h"

namespace mprud::sim::rc {

void Requester::OnResponse(const Headers& headers, Time now,
                           std::span<const std::byte> /*payload*/) {
  const std::optional<uint64_t> news = Acknowledge(headers);
  if (!news) return;
  next_ = headers.kind == Headers::Kind::kAck ? std::max(next_, acknowledged()) : acknowledged();
  const bool not_ready = headers.kind == Headers::Kind::kRnrNak;
  if (news == 0 && !not_ready) return;
  resume_at_ = not_ready ? now + kRnrDelay : now;
  set_deadline(acknowledged() == end() ? kNever : resume_at_ + kAckTimeout);
  retries_ = 0;
}

bool Requester::OnTimeout(Time now) {
  next_ = acknowledged();
  set_deadline(now + kAckTimeout);
  return ++retries_ <= kRetryCount;
}

}  // namespace mprud::sim::rc
