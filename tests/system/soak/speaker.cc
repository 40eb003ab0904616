#include "tests/system/soak/speaker.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace soak {

Speaker::Speaker(const mprud::Endpoint& endpoint, uint64_t seed)
    : direction_(seed),
      dice_(~seed),
      left_(dice_.Scale(20'000)),
      region_(endpoint, buffers_.all()) {}

void Speaker::Speak(const mprud::Queue& queue, mprud::Connection connection) {
  while (!has_parted_ && !is_broken_ && open_.size() + 2 <= kDepth && Clock::now() >= wakes_at_) {
    if (left_ == 0) {
      DrawRead(kLargest);
      Post(queue, connection, false);
      Begin(0).operation = mprud::Send(0, {}).WithImmediate(kFarewell);
      Post(queue, connection, false);
      has_parted_ = true;
      return;
    }
    --left_;
    const uint64_t choice = dice_.Below(20);
    if (choice < 8) {
      DrawMessage();
    } else if (choice < 12) {
      DrawWrite(dice_.Scale(kLargest));
    } else if (choice < 16) {
      DrawRead(dice_.Scale(kLargest));
    } else if (choice < 19) {
      DrawAtomic();
    } else {
      DrawRefusal();
    }
    if (dice_.OneIn(50)) wakes_at_ = dice_.Nap();
    Post(queue, connection,
         !(open_.size() > 1 && (open_.end()[-2].operation.flags & MPRUD_QUIET) != 0));
  }
}

Speaker::Request& Speaker::Begin(size_t size) {
  const std::span<std::byte> whole = buffers_.Of(posted_);
  Buffers::DemandPoison(whole);
  return open_.emplace_back(Request{.number = posted_++, .buffer = whole.first(size)});
}

void Speaker::DrawMessage() {
  const Message message = Message::Draw(direction_.messages);
  if (message.is_write) {
    DrawWrite(message.size);
  } else {
    Request& request = Begin(message.size);
    direction_.content.Fill(messages_, 0, request.buffer);
    request.operation = mprud::Send(0, request.buffer);
    if (message.is_truncated()) request.status = MPRUD_ERR_TRUNCATED;
  }
  open_.back().operation = open_.back().operation.WithImmediate(message.immediate);
  ++messages_;
}

void Speaker::DrawWrite(size_t size) {
  Request& request = Begin(size);
  const size_t offset = dice_.Below(kLargest - size + 1);
  direction_.content.Fill(dice_.Any(), 0, request.buffer);
  std::ranges::copy(request.buffer, model_.data() + offset);
  request.operation = mprud::Write(0, request.buffer, {direction_.key, offset});
}

void Speaker::DrawRead(size_t size) {
  Request& request = Begin(size);
  const size_t offset = dice_.Below(kLargest - size + 1);
  request.found.assign(model_.data() + offset, model_.data() + offset + size);
  request.operation = mprud::Read(0, request.buffer, {direction_.key, offset});
}

void Speaker::DrawAtomic() {
  Request& request = Begin(0);
  uint64_t word = 0;
  const mprud::Remote where{direction_.key, dice_.Below(kLargest / sizeof word) * sizeof word};
  std::byte* const modelled = &model_[where.address];
  request.found.assign(modelled, modelled + sizeof word);
  std::memcpy(&word, modelled, sizeof word);
  const uint64_t operand = dice_.Any();
  if (dice_.OneIn(2)) {
    request.operation = mprud::FetchAdd(0, where, operand);
    word += operand;
  } else {
    const uint64_t expected = word + dice_.Below(2);
    request.operation = mprud::CompareSwap(0, where, expected, operand);
    if (word == expected) word = operand;
  }
  std::memcpy(modelled, &word, sizeof word);
}

void Speaker::DrawRefusal() {
  Request& request = Begin(1 + dice_.Scale(kLargest - 1));
  const bool has_key = dice_.OneIn(2);
  const mprud::Remote where{has_key ? direction_.key : direction_.key + 1,
                            kLargest - request.buffer.size() + 1};
  request.operation = dice_.OneIn(2) ? mprud::Read(0, request.buffer, where)
                                     : mprud::Write(0, request.buffer, where);
  request.status = has_key ? MPRUD_ERR_RANGE : MPRUD_ERR_KEY;
}

void Speaker::Post(const mprud::Queue& queue, mprud::Connection connection, bool may_be_quiet) {
  Request& request = open_.back();
  const bool is_sent = request.operation.kind == MPRUD_SEND;
  if (may_be_quiet && request.found.empty() && dice_.OneIn(4)) {
    request.operation.flags |= MPRUD_QUIET;
  }
  mprud::Operation operation = request.operation.WithContext(request.number);
  operation.connection = connection;
  if (!request.buffer.empty()) operation = operation.In(region_);
  const size_t cut = dice_.Below(request.buffer.size() + 1);
  const std::array parts{region_.Part(request.buffer.first(cut)),
                         region_.Part(request.buffer.subspan(cut))};
  if (is_sent && dice_.OneIn(4)) {
    operation.buffer = {};
    operation.parts = parts.data();
    operation.part_count = parts.size();
  }
  queue.Post(operation);
}

void Speaker::OnEvent(const mprud_event& event) {
  for (; !open_.empty() && open_.front().number < event.context; Retire()) {
    Demand((open_.front().operation.flags & MPRUD_QUIET) != 0 && open_.front().status == MPRUD_OK,
           "request {} ended before request {}", event.context, open_.front().number);
  }
  Demand(!open_.empty() && open_.front().number == event.context &&
             open_.front().operation.kind == event.kind,
         "request {} of kind {} ended, and was not open", event.context, event.kind);
  const Request& request = open_.front();
  if (IsBreak(event)) {
    is_broken_ = true;
    return Retire();
  }
  Demand(event.status == request.status, "request {} of kind {} ended with status {}, not {}",
         event.context, event.kind, event.status, int{request.status});
  if (event.status == MPRUD_OK && !request.found.empty()) {
    const void* found = &event.value;
    if (event.kind == MPRUD_READ) found = request.buffer.data();
    Demand(std::memcmp(found, request.found.data(), request.found.size()) == 0,
           "request {} of kind {} found wrong bytes", event.context, event.kind);
  }
  Retire();
}

void Speaker::OnClosed() {
  for (; !open_.empty(); Retire()) {
    Demand((open_.front().operation.flags & MPRUD_QUIET) != 0, "request {} never ended",
           open_.front().number);
  }
  for (size_t i = 0; i < kDepth; ++i) Buffers::DemandPoison(buffers_.Of(i));
}

void Speaker::Retire() {
  std::ranges::fill(open_.front().buffer, mprud::kPoison);
  open_.pop_front();
}

}  // namespace soak
