#include "core/transport/receive/matcher.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mprud {

Operation* Matcher::TakeShared() {
  found_none_ = !shares() || pool_->receives.empty();
  if (found_none_) {
    if (shares() && !waiter_.is_linked()) pool_->starved.push_back(waiter_);
    return nullptr;
  }
  Operation* receive = pool_->receives.Pop();
  receive->event.connection = waiter_.id;
  return receive;
}

bool Matcher::OnTurn(Operation* receive) {
  waiter_.unlink();
  if (!is_starved() || receive == nullptr) return false;
  receive->event.connection = waiter_.id;
  own_.Push(handed_ = receive);
  return true;
}

Operation* Matcher::Reconsider() {
  found_none_ = false;
  return std::exchange(handed_, nullptr) != nullptr ? own_.Pop() : nullptr;
}

Operation* Matcher::MatchPart(const wire::Message& message, uint64_t size) {
  if (gathering_ == nullptr) gathering_ = Take();
  const bool is_last = (message.record.flags & wire::Record::kMore) == 0;
  if (gathering_ == nullptr || (!is_last && operations_.served.available() == 0)) return nullptr;

  const Operation& receive = *gathering_;
  Operation* part = is_last ? std::exchange(gathering_, nullptr) : operations_.served.Take();
  const uint64_t skipped = std::min(gathered_, receive.bytes);
  part->gathered = gathered_;
  part->continues = std::exchange(has_parts_, !is_last);
  gathered_ = std::min(gathered_ + size, 2 * wire::kMaxMessageBytes);
  if (is_last) {
    Describe(*part, message, std::exchange(gathered_, 0));
  } else {
    part->role = Operation::Role::kServed;
    part->event = {.kind = Event::Kind::kReceived};
    part->record = message.record;
  }
  part->stepped = skipped;
  part->data = receive.data + skipped;
  part->bytes = receive.bytes - skipped;
  return part;
}

void Matcher::BeginUndoing() {
  found_none_ = false;
  handed_ = nullptr;
  if (gathering_ != nullptr && !has_parts_) UndoTake(std::exchange(gathering_, nullptr));
}

void Matcher::UndoTake(Operation* receive) {
  receive->event.code = Code::kOk;
  receive->event.has_immediate = false;
  receive->event.size = receive->event.value = 0;
  own_.PutBack(receive);
}

void Matcher::UndoMatch(Operation* operation) {
  const bool is_last = (operation->record.flags & wire::Record::kMore) == 0;
  has_parts_ = operation->continues;
  gathered_ = has_parts_ ? operation->gathered : 0;
  if (is_last) {
    gathering_ = operation;
    if (has_parts_) {
      operation->data = operation->data - operation->stepped;
      operation->bytes += operation->stepped;
    }
  } else {
    operations_.served.Give(operation);
  }
  if (!has_parts_) UndoTake(std::exchange(gathering_, nullptr));
}

void Matcher::TellPartner(const Operation& awaited) {
  Operation* request = awaited.partner;
  if (request == nullptr) return;
  request->partner = nullptr;
  Code& code = request->event.code;
  code = awaited.event.code;
  if (code == Code::kOk) code = wire::RefusalIn(awaited.record.flags);
  if (code == Code::kOk && awaited.event.size != awaited.bytes) code = Code::kProtocolError;
  if (code == Code::kOk && request->event.kind == Event::Kind::kAtomic) {
    std::memcpy(&request->event.value, awaited.tail.data(), sizeof(uint64_t));
  }
}

void Matcher::Cancel(Code code) {
  if (gathering_ != nullptr) Finish(std::exchange(gathering_, nullptr), code);
  while (!own_.empty()) Finish(own_.Pop(), code);
  found_none_ = false;
  handed_ = nullptr;
  waiter_.unlink();
}

}  // namespace mprud
