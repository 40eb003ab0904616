#include "tests/system/soak/hearer.h"

#include <algorithm>
#include <span>

#include "tests/system/soak/speaker.h"

namespace soak {

Hearer::Hearer(const mprud::Endpoint& endpoint, uint64_t seed)
    : direction_(seed),
      dice_(-seed),
      region_(endpoint, buffers_.all()),
      offered_region_(endpoint, offered_,
                      {.flags = MPRUD_REMOTE_READ | MPRUD_REMOTE_WRITE | MPRUD_REMOTE_ATOMIC |
                                (dice_.OneIn(4) ? uint32_t{MPRUD_COPY_ONLY} : 0),
                       .key = direction_.key}) {}

void Hearer::Listen(const mprud::Queue& queue, mprud::Connection connection) {
  while (!has_parted_ && !is_broken_ && open_.size() < kDepth && Clock::now() >= wakes_at_) {
    const uint64_t number = ended_ + open_.size();
    const Message& message = open_.emplace_back(Message::Draw(direction_.messages));
    Buffers::DemandPoison(buffers_.Of(number));
    queue.Post(mprud::Receive(connection, buffers_.Of(number).first(message.room))
                   .In(region_)
                   .WithContext(number));
    if (dice_.OneIn(50)) wakes_at_ = dice_.Nap();
  }
}

void Hearer::OnEvent(const mprud_event& event) {
  Demand(!open_.empty() && event.context == ended_, "receive {} ended in the turn of receive {}",
         event.context, ended_);
  const Message& message = open_.front();
  if (IsBreak(event)) {
    is_broken_ = true;
  } else if (event.status == MPRUD_OK && event.value == kFarewell && event.length == 0) {
    Demand(!std::exchange(has_parted_, true), "the farewell came twice");
  } else {
    Judge(event, message);
  }
  // A receive that fails may hold anything where its message would have been.
  const size_t covered = message.is_write ? 0 : std::min(message.size, message.room);
  std::ranges::fill(buffers_.Of(ended_++).first(covered), mprud::kPoison);
  open_.pop_front();
}

void Hearer::Judge(const mprud_event& event, const Message& message) {
  Demand(!has_parted_ && !is_broken_, "message {} came after the end", ended_);
  Demand(event.kind == (message.is_write ? MPRUD_NOTIFIED : MPRUD_RECEIVE) &&
             event.status == (message.is_truncated() ? MPRUD_ERR_TRUNCATED : MPRUD_OK) &&
             event.length == message.size && event.value == message.immediate,
         "message {} of {} bytes came as kind {} with status {}, {} bytes and immediate {}", ended_,
         message.size, event.kind, event.status, event.length, event.value);
  if (message.is_write) return;
  const mprud::Difference difference = mprud::Compare(
      direction_.content, ended_, buffers_.Of(ended_).first(std::min(message.size, message.room)));
  Demand(difference.bytes == 0, "message {} of {} bytes has {} wrong, from offset {}", ended_,
         message.size, difference.bytes, difference.first_offset);
}

void Hearer::OnClosed() {
  Demand(open_.empty(), "receive {} never ended", ended_);
  for (size_t i = 0; i < kDepth; ++i) Buffers::DemandPoison(buffers_.Of(i));
}

}  // namespace soak
