#include "sim/run/sender.h"

#include <algorithm>
#include <utility>

namespace mprud::sim {
namespace {

Event::Kind CompletionOf(Op op) {
  if (op == Op::kSend) return Event::Kind::kSent;
  if (IsAtomic(op)) return Event::Kind::kAtomic;
  return op == Op::kRead ? Event::Kind::kRead : Event::Kind::kWritten;
}

}  // namespace

Sender::Sender(uint32_t flow, const FlowSpec& spec, Host& host, bool is_inside, Receiver& receiver,
               FlowChecker& checker, std::function<bool(uint64_t)> may_post,
               std::function<void()> on_change)
    : flow_(flow),
      spec_(spec),
      host_(host),
      transport_(host.transport(is_inside)),
      receiver_(receiver),
      checker_(checker),
      may_post_(std::move(may_post)),
      on_change_(std::move(on_change)),
      keeper_(flow) {
  host_.Add(flow, *this);
}

void Sender::Admit() {
  admitted_ = true;
  host_.Wake(*this);
}

void Sender::Start(Time start) {
  start_ = start;
  host_.Wake(*this, start_);
}

void Sender::OnRestart() {
  if (host_.gone_for_ever() || (!admitted_ && attempts_ > 0 && !connection_)) FailRest();
  host_.Wake(*this);
  on_change_();
}

void Sender::Close() {
  closed_ = true;
  sending_ = false;
  if (connection_) host_.Took("Close()", transport_.Close(*connection_));
  host_.Wake(*this);
}

void Sender::Abandon() {
  sending_ = false;
  admitted_ = false;
  is_abandoned_ = true;
  must_abort_ = connection_.has_value();
  if (!must_abort_) FailRest();
  host_.Wake(*this);
}

void Sender::OnProcessStart() {
  region_ = host_.Register(
      transport_, checker_.memory(Role::kSend),
      spec_.ops.has(Op::kRead) ? verbs::Access::kWritable : verbs::Access::kReadOnly);
  host_.Wake(*this);
  if (start_ != kNever) host_.Wake(*this, start_);
}

void Sender::OnProcessEnd() {
  next_ -= checker_.open(Role::kSend);
  checker_.OnEndpointGone(Role::kSend);
  connection_.reset();
  sending_ = false;
}

void Sender::OnEvent(const Event& event) {
  if (event.code != Code::kOk) {
    if (!event.ends_operation() || event.code != checker_.FateOf(event.tag)) sending_ = false;
    if (first_error_ == Code::kOk) first_error_ = event.code;
  }
  switch (event.kind) {
    case Event::Kind::kConnected:
      OnConnected();
      break;
    case Event::Kind::kSent:
    case Event::Kind::kWritten:
    case Event::Kind::kRead:
    case Event::Kind::kAtomic:
      OnCompleted(event);
      break;
    case Event::Kind::kClosed:
      OnClosed();
      break;
    default:
      host_.Object(Rule::kCompletion, "gave a receiver's event for a connection that only sends");
      break;
  }
}

void Sender::Advance() {
  if (std::exchange(must_abort_, false) && connection_) {
    host_.Took("Abort()", transport_.Abort(*connection_));
  }
  if (admitted_ && !closed_ && !finished()) {
    if (!connection_) Connect();
    if (host_.now() >= start_) PostSends();
  }
  on_change_();
}

void Sender::Inspect() {
  if (connection_) keeper_.Inspect(host_, transport_, *connection_);
}

void Sender::Connect() {
  Host& peer = receiver_.host();
  if (peer.gone_for_ever()) FailRest();
  // The failure that stopped the flow was on an earlier connection, and a new one would go on.
  if (checker_.FateOf(next_) == Code::kCancelled) return FailRest();
  if (!peer.running()) return;

  const Greeting greeting{.flow = flow_, .attempt = attempts_ + 1, .first_message = next_};
  ConnectionOptions options{.priority = spec_.priority};
  options.whole_buffers = spec_.terms.posted() != Receives::kGuarded;
  options.stops_at_failure = AsksToStop(flow_, spec_, /*is_sender=*/true);
  const Result<ConnectionId> id =
      transport_.Connect(receiver_.transport(), greeting.bytes(), options);
  if (!id.ok()) {
    if (host_.Defers(id.code(), *this)) return;
    host_.Object(Rule::kProgress, "refused a valid Connect(): " + id.error().message);
    return;
  }
  ++attempts_;
  connection_ = *id;
  peer_life_ = peer.life();
  keeper_.OnNewConnection();
  host_.Bind(*id, greeting, *this);
}

void Sender::OnConnected() {
  const std::optional<Greeting> answer = host_.GreetingOn(transport_, *connection_);
  if (!answer || closed_ || !admitted_) return;
  next_ = std::clamp(answer->first_message, next_, checker_.count());
  sending_ = true;
  checker_.OnResumed(attempts_, next_);
}

void Sender::OnCompleted(const Event& event) {
  const bool success = event.code == Code::kOk;
  const Op op = spec_.ops.of(event.tag);
  if (event.kind != CompletionOf(op) ||
      (success && !IsAtomic(op) && event.size != checker_.SizeOf(event.tag))) {
    host_.Object(Rule::kCompletion,
                 "completed an operation as another kind or size than was posted");
  }
  if (IsRefusal(event.code) && event.code != checker_.FateOf(event.tag)) {
    host_.Object(Rule::kProgress,
                 "said that the peer refused an operation for a fault that it did not have");
  }
  checker_.CompleteSend(event.tag, success, event.value);
}

void Sender::OnClosed() {
  Inspect();
  checker_.OnClosed(Role::kSend);
  connection_.reset();
  sending_ = false;
  Host& peer = receiver_.host();
  const bool restarted = peer.life() != peer_life_ || !peer.running();
  if ((!restarted && !closed_) || !admitted_) FailRest();
}

void Sender::FailRest() {
  checker_.FailRest();
  next_ = checker_.count();
}

void Sender::PostSends() {
  while (sending_ && next_ < checker_.count() && checker_.HasRoom(Role::kSend, next_) &&
         may_post_(next_)) {
    sending_ =
        checker_.Post(Role::kSend, next_, [this](std::span<std::byte> bytes, uint64_t offset) {
          return host_.Took("operation", PostNext(bytes, offset));
        });
    if (!sending_) return;
    receiver_.OnPosted(attempts_, next_++);
  }
}

Status Sender::PostNext(std::span<std::byte> bytes, uint64_t offset) {
  const Op op = spec_.ops.of(next_);
  if (op == Op::kSend) return transport_.Send(*connection_, bytes, region_, next_);
  if (IsAtomic(op)) {
    const bool adds = op == Op::kFetchAdd;
    return transport_.Post(
        *connection_,
        {.kind = adds ? Work::Kind::kFetchAdd : Work::Kind::kCompareSwap,
         .key = kCounterKey + (checker_.FateOf(next_) == Code::kWrongKey ? 1 : 0),
         .address = checker_.FateOf(next_) == Code::kOutOfRange ? sizeof(uint64_t) : 0,
         .operand = adds ? 1 : offset + 1,
         .expected = offset,
         .tag = next_});
  }
  const Part part{bytes, region_};
  Work work{.kind = op == Op::kRead ? Work::Kind::kRead : Work::Kind::kWrite,
            .parts = {&part, 1},
            .key = KeyOf(flow_),
            .address = BaseOf(flow_) + offset,
            .tag = next_};
  if (checker_.FateOf(next_) == Code::kWrongKey) ++work.key;
  if (checker_.FateOf(next_) == Code::kOutOfRange) {
    work.address = BaseOf(flow_) + checker_.memory(Role::kExposed).size() - bytes.size() + 1;
  }
  if (op == Op::kWriteImm) work.immediate = ImmediateOf(next_);
  return transport_.Post(*connection_, work);
}

}  // namespace mprud::sim
