#include "core/transport/connection/streams.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace mprud {

Streams::Streams(SendSide& sending, ReceiveSide& receiving, const Ties& ties,
                 const Positions& positions, ReceiveQueue& receives, Time now)
    : sending_(sending),
      receiving_(receiving),
      ties_(ties),
      answers_out_(positions.sending[wire::kAnswers]),
      answers_in_(positions.receiving[wire::kAnswers]),
      matcher_(receiving.operations, ties.routes.local(), receives,
               ties.options.shares_receives ? &receiving.pools[ties.options.pool] : nullptr),
      responder_({receiving.operations.served, receiving.regions, receiving.copier}, ties,
                 matcher_),
      receiver_(std::in_place, receiving, ties, wire::kRequests,
                positions.receiving[wire::kRequests], Inbox::Takers{matcher_, &responder_}),
      sender_(std::in_place, sending, ties, wire::kRequests, positions.sending[wire::kRequests],
              now) {}

Positions Streams::positions() const {
  return {{sender_->position(), answering_ != nullptr ? answering_->position() : answers_out_},
          {receiver_->position(),
           awaiting_ != nullptr ? awaiting_->receiver->position() : answers_in_}};
}

PathCounters Streams::counters(uint32_t path) const {
  PathCounters sum = sender_->paths().counters(path);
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
  if (awaiting_ == nullptr) awaiting_ = std::make_unique<Awaiting>(receiving_, ties_, answers_in_);
  return *awaiting_;
}

bool Streams::OnDatagram(const wire::Header& header, wire::Bytes body, bool is_marked, Time now) {
  heard_stamp_ = wire::Stamp(now);
  if (has_yielded_) [[unlikely]] {
    OnHeardAgain();
  }
  if (wire::IsForSender(header.type)) {
    return OnSenderDatagram(header, body, now);
  }
  Receiver& receiver =
      header.channel.stream() == wire::kRequests ? *receiver_ : *awaiting().receiver;
  if (header.channel != receiver.channel()) [[unlikely]] {
    return OnOtherEpoch(header, body, now);
  }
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

inline bool Streams::OnSenderDatagram(const wire::Header& header, wire::Bytes body, Time now) {
  // The grants for an answer may come before its request.
  if (header.channel.stream() == wire::kAnswers && answering_ == nullptr &&
      answers_out_.is_forecast) {
    MakeAnswering(now);
  }
  Sender* sender = header.channel.stream() == wire::kRequests ? &*sender_ : answering_.get();
  if (sender != nullptr && sender->channel() != header.channel) sender = nullptr;
  if (header.type == wire::Type::kReport) [[likely]] {
    const std::optional<wire::ReportPart> part = wire::DecodeReport(body);
    return part && (sender == nullptr || sender->OnReport(*part, header.path, now));
  }
  if (header.type == wire::Type::kRestart) {
    if (sender != nullptr) sender->Restart();
    return true;
  }
  const size_t bytes = sizeof(header) + body.size();
  const std::optional<wire::Sizing> sizing = wire::Take<wire::Sizing>(body);
  if (!sizing) return false;
  if (sizing->is_answer != 0) {
    if (sender != nullptr) sender->OnSizing(*sizing, now);
    return true;
  }
  if (bytes != sizing->bytes) return false;
  const Receiver& receiver =
      header.channel.stream() == wire::kRequests ? *receiver_ : *awaiting().receiver;
  ties_.routes.Send({wire::Type::kSizing, header.channel}, receiver.reply_path(),
                    wire::BytesOf(wire::Sizing{sizing->bytes, sizing->round, 1}));
  return true;
}

void Streams::OnPortChanged(uint32_t port, bool up, Time now) {
  sender_->OnPortChanged(port, up, now);
  if (answering_ != nullptr) answering_->OnPortChanged(port, up, now);
}

// Answers that come in go first and requests last, so that a read ends in the turn of its answer.
Time Streams::Service(Time now) {
  Time deadline = awaiting_ != nullptr ? awaiting_->receiver->Service(now) : kNever;
  if (answering_ != nullptr) CollectAnswered();
  deadline = std::min(deadline, receiver_->Service(now));
  if (answering_ != nullptr || !responder_.answers().empty()) PrepareAnswers(now);
  if (sender_->has_stopped()) CancelRequests(std::nullopt);
  if (const std::optional<uint32_t> mtu = sender_->restart_mtu()) Restart(*sender_, *mtu, now);
  deadline = std::min(deadline, ServiceSenders(now));
  if (responder_.claimant().is_in_the_way()) {
    deadline = std::min(deadline, WatchClaims(now));
  } else {
    stall_.Reset();
  }
  return receiver_->holds_report() ? std::min(deadline, receiver_->ServiceHeldReport(now))
                                   : deadline;
}

void Streams::MakeAnswering(Time now) {
  answers_out_.reply_path = sender_->position().reply_path;
  answering_ = std::make_unique<Sender>(sending_, ties_, wire::kAnswers, answers_out_, now);
}

void Streams::PrepareAnswers(Time now) {
  if (answering_ == nullptr) MakeAnswering(now);
  while (!responder_.answers().empty()) answering_->Post(responder_.answers().Pop());
  if (answering_->is_suspended()) {
    if (has_yielded_ || !responder_.AnswersHaveClaims()) return;
    answering_->Unsuspend();
  }
  if (const std::optional<uint32_t> mtu = answering_->restart_mtu()) {
    Restart(*answering_, *mtu, now);
  }
}

inline bool Streams::TakeSeat() {
  const bool answers = answering_ != nullptr && answering_->wants_seat();
  if (!answers && !sender_->wants_seat()) {
    ties_.seat.Leave();
    has_gone_on_ = has_gone_on_ && is_active();
    return true;
  }
  if (ties_.seat.may_send()) return true;
  if (ties_.seat.is_waiting()) return false;
  // Once only, or those that have not begun might never.
  const bool goes_on = (answers ? *answering_ : *sender_).has_begun() && !has_gone_on_;
  if (ties_.seat.Take(goes_on)) return true;
  ties_.rare.Note("seat_awaited");
  has_gone_on_ |= goes_on && is_active();
  return false;
}

inline Time Streams::ServiceSenders(Time now) {
  const bool may_send = TakeSeat();
  Time deadline = kNever;
  if (answering_ != nullptr) {
    deadline = may_send ? answering_->Service(false, now) : answering_->Wait(now);
    if (CollectAnswered()) deadline = kAtOnce;
  }
  if (!may_send) return std::min(deadline, sender_->Wait(now));
  return std::min(deadline, sender_->Service(receiver_->has_receives() || awaits_answers(), now));
}

// Returns whether there were any, for which later requests may have been waiting.
bool Streams::CollectAnswered() {
  Fifo<Operation>& answered = answering_->answered();
  const bool any = !answered.empty();
  while (!answered.empty()) responder_.OnAnswered(answered.Pop());
  return any;
}

Code Streams::failure() const {
  if (receiver_->is_broken() || (awaiting_ != nullptr && awaiting_->receiver->is_broken())) {
    return Code::kProtocolError;
  }
  return sender_->failure() != Code::kOk || answering_ == nullptr ? sender_->failure()
                                                                  : answering_->failure();
}

bool Streams::Withdraw(Operation& operation, uint64_t& spare_bytes) {
  if (operation.role != Operation::Role::kAnswer) {
    if (operation.record.verb == wire::Verb::kWrite && operation.has_body) {
      receiver_->FlushLanes();
    }
    responder_.Refuse(operation);
    return true;
  }
  ties_.routes.transmitter().Purge(Responder::TicketOf(operation), ties_.routes.priority());
  if (!responder_.Detach(operation, spare_bytes)) return false;
  if (answering_ != nullptr) answering_->OnMoved(operation);
  return true;
}

void Streams::CancelRequests(std::optional<uint32_t> delivered) {
  sender_->Cancel(delivered, Code::kCancelled);
  if (awaiting_ == nullptr) return;
  const auto is_marked = [](const Operation& one) { return one.event.code != Code::kOk; };
  while (Operation* awaited = awaiting_->awaited.Remove(is_marked)) {
    awaiting_->receiver->DropForecast();
    awaiting_->matcher.Finish(awaited, awaited->event.code);
  }
}

bool Streams::MayTakeRequests() const {
  if (receiver_->is_sealed()) return false;
  return receiver_->has_receives() ||
         (!matcher_.is_starved() && (matcher_.shares() || !receiving_.regions.exposures.empty()));
}

void Streams::Cancel(Code code) {
  receiver_->Cancel(code);
  sender_->Cancel(std::nullopt, code);
  if (awaiting_ != nullptr) awaiting_->receiver->Cancel(code);
  if (answering_ != nullptr) answering_->Cancel(std::nullopt, code);
  while (!responder_.answers().empty()) responder_.OnAnswered(responder_.answers().Pop());
}

Time Streams::GiveBack(Time now) {
  Time deadline = sender_->GiveBack(now);
  if (answering_ != nullptr) {
    deadline = std::min(deadline, answering_->GiveBack(now));
    CollectAnswered();
  }
  return deadline;
}

bool Streams::is_quiet() const {
  return !is_active() && sender_->is_quiet() && receiver_->is_quiet() &&
         (answering_ == nullptr || answering_->is_quiet()) &&
         (awaiting_ == nullptr || awaiting_->receiver->is_quiet());
}

void Streams::OnVouched(Time when) {
  sender_->OnVouched(when);
  if (answering_ != nullptr) answering_->OnVouched(when);
}

Time Streams::unanswered_since() const {
  return std::min(sender_->unanswered_since(),
                  answering_ != nullptr ? answering_->unanswered_since() : kNever);
}

Time Streams::unheard_at() const {
  return std::max(receiver_->unheard_at(),
                  awaiting_ != nullptr ? awaiting_->receiver->unheard_at() : kAtOnce);
}

uint64_t Streams::progress() const {
  return sender_->progress() + receiver_->progress() +
         (answering_ != nullptr ? answering_->progress() : 0) +
         (awaiting_ != nullptr ? awaiting_->receiver->progress() : 0);
}

}  // namespace mprud
