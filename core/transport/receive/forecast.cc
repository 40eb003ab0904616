#include "core/transport/receive/forecast.h"

#include <utility>

namespace mprud {
namespace {

constexpr uint32_t kHitsAfterMiss = 16;
constexpr uint32_t kMostHitsRequired = 1 << 20;

// Buffers too short for a chunk that may lie between two with bodies, as headers do.
constexpr uint32_t kMostPassedOver = 4;

}  // namespace

void Forecast::Extend(ChunkNumber end) {
  if (has_missed_ || history_.hits < history_.required) return;
  Operation* next = empty() ? receives_.oldest() : last_->next;
  for (uint32_t passed = 0; next != nullptr && passed <= kMostPassedOver && bodies_.end() < end;
       next = next->next) {
    const uint64_t size = Guess(*next);
    next->has_body = size >= chunk_bytes_;
    if (!next->has_body) {
      ++passed;
      continue;
    }
    next->stream_bytes = static_cast<uint32_t>(size % chunk_bytes_);
    next->body.data = next->data + next->stream_bytes;
    next->body.bytes = size - next->stream_bytes;
    next->body.is_copy_only = false;
    bodies_.Foresee(&next->body, size / chunk_bytes_);
    count_ += 1 + std::exchange(passed, 0);
    last_ = next;
  }
}

Forecast::Verdict Forecast::Check(const wire::Message& message, uint32_t stream_bytes,
                                  uint64_t front_bytes) {
  const bool has_body = front_bytes > stream_bytes;
  const bool is_send = message.record.verb == wire::Verb::kSend;
  if (!is_send && !has_body && !message.has_immediate()) return Verdict::kUnforeseen;
  if (!is_send || (message.record.flags & wire::Record::kMore) != 0) {
    history_.hits = 0;
    return empty() ? Verdict::kUnforeseen : Miss();
  }
  if (receives_.empty()) return Verdict::kUnforeseen;

  const Operation& receive = receives_.front();
  Learn(receive, front_bytes + message.record.length);
  if (empty()) return Verdict::kUnforeseen;
  if (has_body != receive.has_body ||
      (has_body && (stream_bytes != receive.stream_bytes || message.record.length != 0 ||
                    front_bytes - stream_bytes != receive.body.bytes))) {
    return Miss();
  }
  --count_;
  if (!has_body) return Verdict::kUnforeseen;
  bodies_.Confirm(receive.body);
  return Verdict::kForeseen;
}

void Forecast::Learn(const Operation& receive, uint64_t size) {
  const uint64_t guess = Guess(receive);
  const bool is_hit = guess == size || std::max(guess, size) < chunk_bytes_;
  history_.hits = is_hit ? std::min(history_.hits + 1, kMostHitsRequired) : 0;
  if (receive.bytes < chunk_bytes_) return;
  history_.fills = size == receive.bytes;
  history_.size = size;
}

Forecast::Verdict Forecast::Miss() {
  history_.hits = 0;
  history_.required = std::clamp(4 * history_.required, kHitsAfterMiss, kMostHitsRequired);
  has_missed_ = true;
  return Verdict::kMissed;
}

void Forecast::Drop() {
  bodies_.DropForeseen();
  count_ = 0;
}

}  // namespace mprud
