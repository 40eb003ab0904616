#include "core/transport/streams.h"

#include <algorithm>
#include <optional>

namespace mprud {

Streams::Streams(const Ties& ties, const Positions& positions, ReceiveQueue& receives,
                 bool shares_receives, Time now)
    : ties_(ties),
      answers_out_(positions.sending[wire::kAnswers]),
      answers_in_(positions.receiving[wire::kAnswers]),
      matcher_(ties.resources, ties.routes.local(), receives, shares_receives),
      responder_(ties, matcher_),
      receiver_(ties, wire::kRequests, positions.receiving[wire::kRequests],
                {matcher_, &responder_}),
      sender_(ties, wire::kRequests, positions.sending[wire::kRequests], now) {}

Positions Streams::positions() const {
  return {
      {sender_.position(), answering_ != nullptr ? answering_->position() : answers_out_},
      {receiver_.position(), awaiting_ != nullptr ? awaiting_->receiver.position() : answers_in_}};
}

PathCounters Streams::counters(uint32_t path) const {
  PathCounters sum = sender_.paths().counters(path);
  if (answering_ == nullptr) return sum;
  // The gauges are those of the stream that has sent more.
  PathCounters other = answering_->paths().counters(path);
  if (other.bytes_sent > sum.bytes_sent) std::swap(sum, other);
  for (const auto count :
       {&PathCounters::datagrams_sent, &PathCounters::bytes_sent, &PathCounters::datagrams_lost,
        &PathCounters::probes_sent, &PathCounters::ecn_marks, &PathCounters::relabels,
        &PathCounters::failures, &PathCounters::returns}) {
    sum.*count += other.*count;
  }
  return sum;
}

Streams::Awaiting& Streams::awaiting() {
  if (awaiting_ == nullptr) awaiting_ = std::make_unique<Awaiting>(ties_, answers_in_);
  return *awaiting_;
}

bool Streams::OnDatagram(const wire::Header& header, wire::Bytes body, bool is_marked, Time now) {
  if (header.stream >= wire::kStreams) return false;
  const bool is_request = header.stream == wire::kRequests;
  if (header.type == wire::Type::kReport) {
    const std::optional<wire::ReportPart> part = wire::DecodeReport(body);
    Sender* sender = is_request ? &sender_ : answering_.get();
    return part && (sender == nullptr || sender->OnReport(*part, header.path, now));
  }
  Receiver& receiver = is_request ? receiver_ : awaiting().receiver;
  switch (header.type) {
    case wire::Type::kSegment:
    case wire::Type::kBundle:
      return receiver.OnSegment(header, body, is_marked, now);
    case wire::Type::kPiece:
      return receiver.OnPiece(body, header.path, is_marked, now);
    case wire::Type::kProbe:
      return receiver.OnProbe(body, header.path, now);
    default:
      return false;
  }
}

void Streams::OnPortChanged(uint32_t port, bool up, Time now) {
  sender_.OnPortChanged(port, up, now);
  if (answering_ != nullptr) answering_->OnPortChanged(port, up, now);
}

// Answers that come in go first and requests last, so that a read ends in the turn of its answer.
Time Streams::Service(Time now) {
  Time deadline = awaiting_ != nullptr ? awaiting_->receiver.Service(now) : kNever;
  if (answering_ != nullptr) CollectAnswered();
  deadline = std::min(deadline, receiver_.Service(now));
  if (answering_ != nullptr || !responder_.answers().empty()) {
    deadline = std::min(deadline, ServiceAnswers(now));
  }
  deadline = std::min(deadline, sender_.Service(receiver_.has_receives() || awaits_answers(), now));
  return receiver_.holds_report() ? std::min(deadline, receiver_.ServiceHeldReport(now)) : deadline;
}

Time Streams::ServiceAnswers(Time now) {
  if (answering_ == nullptr) {
    answers_out_.reply_path = sender_.position().reply_path;
    answering_ = std::make_unique<Sender>(ties_, wire::kAnswers, answers_out_, now);
  }
  while (!responder_.answers().empty()) answering_->Post(responder_.answers().Pop());
  const Time deadline = answering_->Service(false, now);
  return CollectAnswered() ? kAtOnce : deadline;
}

// Returns whether there were any, for which later requests may have been waiting.
bool Streams::CollectAnswered() {
  Fifo<Operation>& answered = answering_->answered();
  const bool any = !answered.empty();
  while (!answered.empty()) responder_.OnAnswered(answered.Pop());
  return any;
}

Code Streams::failure() const {
  if (receiver_.is_broken() || (awaiting_ != nullptr && awaiting_->receiver.is_broken())) {
    return Code::kProtocolError;
  }
  return sender_.failure() != Code::kOk || answering_ == nullptr ? sender_.failure()
                                                                 : answering_->failure();
}

bool Streams::Withdraw(Operation& operation, uint64_t& spare_bytes) {
  if (operation.role != Operation::Role::kAnswer) {
    if (operation.record.verb == wire::Verb::kWrite && operation.bytes >= ties_.mtu) {
      receiver_.FlushLanes();
    }
    responder_.Refuse(operation);
    return true;
  }
  if (!responder_.Detach(operation, spare_bytes)) return false;
  if (answering_ != nullptr) answering_->OnMoved(operation);
  return true;
}

void Streams::CancelRequests(uint32_t delivered) {
  sender_.Cancel(delivered, Code::kCancelled);
  if (awaiting_ == nullptr) return;
  const auto is_marked = [](const Operation& one) { return one.event.code != Code::kOk; };
  while (Operation* awaited = awaiting_->awaited.Remove(is_marked)) {
    awaiting_->matcher.Finish(awaited, Code::kCancelled);
  }
}

bool Streams::MayTakeRequests() const {
  if (receiver_.is_sealed()) return false;
  return receiver_.has_receives() ||
         (!matcher_.is_starved() && (matcher_.shares() || !ties_.resources.exposures.empty()));
}

void Streams::Cancel(Code code) {
  receiver_.Cancel(code);
  sender_.Cancel(std::nullopt, code);
  if (awaiting_ != nullptr) awaiting_->receiver.Cancel(code);
  if (answering_ != nullptr) answering_->Cancel(std::nullopt, code);
  while (!responder_.answers().empty()) responder_.OnAnswered(responder_.answers().Pop());
}

Time Streams::GiveBack(Time now) {
  Time deadline = sender_.GiveBack(now);
  if (answering_ != nullptr) {
    deadline = std::min(deadline, answering_->GiveBack(now));
    CollectAnswered();
  }
  return deadline;
}

bool Streams::is_quiet() const {
  return !is_active() && sender_.is_quiet() && receiver_.is_quiet() &&
         (answering_ == nullptr || answering_->is_quiet()) &&
         (awaiting_ == nullptr || awaiting_->receiver.is_quiet());
}

Time Streams::unanswered_since() const {
  return std::min(sender_.unanswered_since(),
                  answering_ != nullptr ? answering_->unanswered_since() : kNever);
}

Time Streams::unheard_at() const {
  return std::max(receiver_.unheard_at(),
                  awaiting_ != nullptr ? awaiting_->receiver.unheard_at() : kAtOnce);
}

uint64_t Streams::progress() const {
  return sender_.progress() + receiver_.progress() +
         (answering_ != nullptr ? answering_->progress() : 0) +
         (awaiting_ != nullptr ? awaiting_->receiver.progress() : 0);
}

}  // namespace mprud
