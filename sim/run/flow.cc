#include "sim/run/flow.h"

#include <optional>
#include <utility>

#include "sim/nic/hollow.h"

namespace mprud::sim {
namespace {

std::optional<Duration> Since(Time origin, std::optional<Time> time) {
  if (!time) return std::nullopt;
  return *time - origin;
}

}  // namespace

Flow::Flow(uint32_t number, const FlowSpec& spec, std::unique_ptr<FlowChecker> checker,
           const Ends& ends, Pace* pace, Workload& workload)
    : number_(number),
      spec_(spec),
      checker_(std::move(checker)),
      receiver_(number, spec, ends.to, ends.is_inside, *checker_, [this] { OnChange(); }),
      sender_(
          number, spec, ends.from, ends.is_inside, receiver_, *checker_,
          [this](uint64_t message) {
            return (pace_ == nullptr || pace_->MayPost(message)) && ClaimBuffers();
          },
          [this] { OnChange(); }),
      pace_(pace),
      workload_(workload),
      send_trigger_(spec.send_done_trigger),
      receive_trigger_(spec.recv_done_trigger) {
  if (Workload::Gate& gate = workload.gates[spec.from]; gate.admitted < workload.gate_width) {
    ++gate.admitted;
    sender_.Admit();
  } else {
    gate.waiting.Push(&sender_);
  }
  if (!spec.after) return;
  workload.triggers.Wait(*spec.after, [this] { sender_.Start(sender_.host().clock().now()); });
}

void Flow::Start(Time origin) {
  started_ = true;
  if (!spec_.after) sender_.Start(origin + spec_.start);
  OnChange();
}

bool Flow::ClaimBuffers() {
  if (claimed_bytes_ > 0 || IsHollow(checker_->memory(Role::kSend))) {
    return workload_.budget.status().ok();
  }
  const uint64_t bytes = checker_->bytes_needed();
  if (!workload_.budget.Claim(number_, bytes)) return false;
  claimed_bytes_ = bytes;
  return true;
}

void Flow::OnChange() {
  if (!set_up_ && (sender_.connected() || sender_.finished())) {
    set_up_ = true;
    ++workload_.flows_set_up;
    Fifo<Sender*>& waiting = workload_.gates[spec_.from].waiting;
    if (!waiting.empty()) waiting.Pop()->Admit();
  }
  const uint64_t delivered = checker_->messages().delivered;
  workload_.messages_delivered += delivered - std::exchange(delivered_, delivered);
  if (pace_ != nullptr &&
      (sender_.first_error() != Code::kOk || receiver_.has_lost_a_connection())) {
    pace_->OnBroken(sender_.first_error());
  }
  if (!started_) return;
  if (finished()) workload_.budget.Release(std::exchange(claimed_bytes_, 0));

  const auto raise = [this](std::optional<uint32_t>& trigger) {
    if (trigger) workload_.triggers.Raise(*std::exchange(trigger, std::nullopt));
  };
  if (delivered == count() || sender_.finished()) raise(receive_trigger_);
  if (sender_.finished()) raise(send_trigger_);
}

void Flow::Abandon() {
  sender_.Abandon();
  receiver_.Abandon();
}

void Flow::OnRestart(uint32_t host) {
  if (host == spec_.from || host == spec_.to) sender_.OnRestart();
}

// Half of the flows close from one side and half from both, so that both ways are exercised.
void Flow::Close() {
  sender_.Close();
  receiver_.Close(/*actively=*/number_ % 2 == 1);
}

FlowOutcome Flow::Observe(Time origin) {
  sender_.Inspect();
  receiver_.Inspect();
  const MessageFigures& messages = checker_->messages();
  const ByteFigures& bytes = checker_->bytes();
  const bool reads = spec_.ops.has_only(Op::kRead);
  return {.from = spec_.from,
          .to = spec_.to,
          .count = count(),
          .messages_posted = messages.posted,
          .messages_delivered = messages.delivered,
          .messages_failed = messages.failed,
          .bytes_delivered = bytes.delivered,
          .bytes_wrong = bytes.wrong,
          .bytes_in_place = bytes.in_place,
          .first_post = Since(origin, messages.first_post),
          .last_delivery = Since(origin, messages.last_delivery),
          .latencies = messages.latencies,
          .finished = finished(),
          .sends_open = checker_->open(Role::kSend),
          .receives_open = checker_->open(Role::kReceive),
          .connections = sender_.connections(),
          .first_error = sender_.first_error(),
          .sender = reads ? receiver_.view() : sender_.view(),
          .receiver = reads ? sender_.view() : receiver_.view()};
}

}  // namespace mprud::sim
