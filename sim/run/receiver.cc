#include "sim/run/receiver.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

namespace mprud::sim {

Receiver::Receiver(uint32_t flow, const FlowSpec& spec, Host& host, bool is_inside,
                   FlowChecker& checker, std::function<void()> on_change)
    : flow_(flow),
      spec_(spec),
      host_(host),
      transport_(host.transport(is_inside)),
      checker_(checker),
      on_change_(std::move(on_change)),
      keeper_(flow) {
  host_.Add(flow, *this);
  host_.Listen(flow, *this);
}

void Receiver::OnPosted(uint32_t attempt, uint64_t message) {
  if (spec_.ops.of(message) == Op::kWrite) host_.KeepLooking(flow_, *this);
  if (!checker_.NeedsReceive(message) || !spec_.receive_delay || !receiving_ ||
      attempt != newest_attempt_) {
    return;
  }
  const Time due = host_.now() + *spec_.receive_delay;
  due_.Push(due);
  host_.Wake(*this, due);
}

void Receiver::Close(bool actively) {
  closed_ = true;
  receiving_ = false;
  if (actively && connection_) host_.Took("Close()", transport_.Close(*connection_));
  host_.Wake(*this);
}

void Receiver::Abandon() {
  must_abort_ = true;
  Close(/*actively=*/false);
}

void Receiver::OnProcessStart() {
  region_ = host_.Register(transport_, checker_.memory(Role::kReceive), verbs::Access::kWritable);
  const bool is_written = spec_.ops.has_writes();
  const verbs::MemoryRegion* exposed =
      host_.Register(transport_, checker_.memory(Role::kExposed),
                     is_written ? verbs::Access::kWritable : verbs::Access::kReadOnly);
  if (exposed == nullptr) return;
  const auto rights = static_cast<uint8_t>((is_written ? Exposure::kWrite : 0) |
                                           (spec_.ops.has(Op::kRead) ? Exposure::kRead : 0));
  const Exposure exposure{exposed, KeyOf(flow_), BaseOf(flow_), rights,
                          spec_.terms.zero_copy_writes};
  host_.Took("Expose()", transport_.Expose(exposure));
}

void Receiver::OnProcessEnd() {
  checker_.OnEndpointGone(Role::kReceive);
  ForgetConnection();
  waiting_.reset();
}

void Receiver::OnEvent(const Event& event) {
  const bool current = event.connection == connection_;
  if (event.kind == Event::Kind::kConnectRequest) {
    OnRequest(event.connection);
  } else if (event.kind == Event::Kind::kConnected) {
    connected_ |= current;
  } else if (current &&
             (event.kind == Event::Kind::kReceived || event.kind == Event::Kind::kNotified)) {
    OnReceived(event);
  } else if (event.kind != Event::Kind::kClosed) {
    host_.Object(Rule::kCompletion, "completed an operation that was never posted");
  } else if (current) {
    Inspect();
    checker_.OnClosed(Role::kReceive);
    has_lost_a_connection_ = true;
    ForgetConnection();
  } else if (waiting_ && waiting_->id == event.connection) {
    waiting_.reset();
  }
}

void Receiver::Advance() {
  if (std::exchange(must_abort_, false) && connection_) {
    host_.Took("Abort()", transport_.Abort(*connection_));
  }
  if (waiting_ && !connection_) Accept();
  PostReceives();
  on_change_();
}

bool Receiver::Look() {
  const uint64_t delivered = checker_.messages().delivered;
  checker_.LookForWrites();
  if (checker_.messages().delivered != delivered) on_change_();
  return checker_.awaits_writes();
}

void Receiver::Inspect() {
  if (connection_) keeper_.Inspect(host_, transport_, *connection_);
}

void Receiver::OnReceived(Event event) {
  const uint64_t index = event.tag;
  if (spec_.shared_receives > 0) {
    while (next_ < checker_.count() && !checker_.NeedsReceive(next_)) ++next_;
    if (next_ == checker_.count() || index >= host_.pool().size()) {
      return host_.Object(Rule::kCompletion,
                          "completed a shared receive that no message can have taken");
    }
    event.tag = next_++;
  }
  const bool success = event.code == Code::kOk;
  const bool was_too_short =
      event.code == Code::kTruncated && checker_.FateOf(event.tag) == Code::kTruncated;
  if (!success && !was_too_short) receiving_ = false;
  if (event.code == Code::kTruncated && !was_too_short) {
    host_.Object(Rule::kContent, "called a message truncated that fits its receive");
  }
  const bool is_write = spec_.ops.of(event.tag) == Op::kWriteImm;
  if (success && (event.kind == Event::Kind::kNotified) != is_write) {
    host_.Object(Rule::kOrder, "gave a receive to a message of another kind than was next");
  } else if (success && is_write &&
             (!event.has_immediate || event.value != ImmediateOf(event.tag))) {
    host_.Object(Rule::kContent, "lost or changed the immediate of a write");
  }
  if (spec_.shared_receives == 0) return checker_.CompleteReceive(event.tag, success, event.size);
  checker_.CompleteShared(event.tag, success, event.size, host_.pool(), index);
  host_.PostShared(index);
}

void Receiver::OnRequest(ConnectionId id) {
  const std::optional<Greeting> greeting = host_.GreetingOn(transport_, id);
  // The network may hold a request back until a later one has been answered.
  if (!greeting || greeting->attempt <= newest_attempt_ || closed_) {
    host_.Took("Reject()", transport_.Reject(id));
    return;
  }
  if (waiting_) host_.Took("Reject()", transport_.Reject(waiting_->id));
  newest_attempt_ = greeting->attempt;
  waiting_ = {.id = id, .greeting = *greeting};
  receiving_ = false;
  if (connection_) host_.Took("Abort()", transport_.Abort(*connection_));
}

void Receiver::Accept() {
  auto [id, greeting] = *waiting_;
  greeting.first_message = std::max(greeting.first_message, checker_.next_delivery());
  ConnectionOptions options{.shares_receives = spec_.shared_receives > 0};
  options.whole_buffers = spec_.terms.posted() != Receives::kGuarded;
  options.stops_at_failure = AsksToStop(flow_, spec_, /*is_sender=*/false);
  options.denied = static_cast<uint8_t>((spec_.terms.denies_writes ? Exposure::kWrite : 0) |
                                        (spec_.terms.denies_reads ? Exposure::kRead : 0));
  const Status accepted = transport_.Accept(id, greeting.bytes(), options);
  if (!accepted.ok() && host_.Defers(accepted.code(), *this)) return;
  waiting_.reset();
  if (!host_.Took("Accept()", accepted)) return;
  connection_ = id;
  receiving_ = true;
  next_ = greeting.first_message;
  checker_.OnAccepted(greeting.attempt);
  keeper_.OnNewConnection();
}

void Receiver::ForgetConnection() {
  connection_.reset();
  connected_ = false;
  receiving_ = false;
  due_ = {};
}

void Receiver::PostReceives() {
  if (spec_.shared_receives > 0 || std::ranges::none_of(spec_.ops.turns, TakesReceive)) return;
  for (; receiving_ && next_ < checker_.count() && checker_.HasRoom(Role::kReceive, next_);
       ++next_) {
    if (!checker_.NeedsReceive(next_)) continue;
    if (spec_.receive_delay) {
      if (due_.empty() || due_[0] > host_.now()) return;
      due_.Pop();
    }
    receiving_ = checker_.Post(Role::kReceive, next_, [this](std::span<std::byte> bytes, uint64_t) {
      return host_.Took("Receive()",
                        transport_.Receive(*connection_, bytes,
                                           bytes.data() != nullptr ? region_ : nullptr, next_));
    });
  }
}

}  // namespace mprud::sim
