#include "core/transport/receive/responder.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <new>
#include <span>
#include <utility>

namespace mprud {
namespace {

using wire::Verb;

constexpr size_t kWord = sizeof(uint64_t);

uint64_t WordAt(const std::byte* address) {
  uint64_t word = 0;
  std::memcpy(&word, address, kWord);
  return word;
}

uint64_t Apply(Copier& copier, const Operation& atomic) {
  const uint64_t operand = WordAt(atomic.tail.data());
  return atomic.record.verb == Verb::kFetchAdd
             ? copier.FetchAdd(atomic.data, operand)
             : copier.CompareSwap(atomic.data, WordAt(&atomic.tail[kWord]), operand);
}

bool Holds(const Exposure& exposure, uint64_t address, uint64_t length) {
  const uint64_t offset = address - exposure.base;
  return offset <= exposure.part.size() && length <= exposure.part.size() - offset &&
         length <= wire::kMaxMessageBytes;
}

bool HasMore(const Operation& operation) {
  return wire::IsPart(operation.record) && (operation.record.flags & wire::Record::kMore) != 0;
}

uint8_t RightFor(Verb verb) {
  if (verb == Verb::kWrite) return Exposure::kWrite;
  return verb == Verb::kRead ? Exposure::kRead : Exposure::kAtomic;
}

}  // namespace

Operation* Responder::Admit(const wire::Message& message, uint64_t size) {
  claimant_.is_fenced = options_.stops_at_failure;
  if (is_full()) {
    rare_.Note("served_full");
    return nullptr;
  }
  const Verb verb = message.record.verb;
  const bool is_held_over = !held_over_.empty();
  Operation* operation = is_held_over ? held_over_.front() : served_.Take();
  operation->role = Operation::Role::kServed;
  operation->record = message.record;
  operation->target = message.target;
  operation->partner = nullptr;

  const auto kept =
      static_cast<uint16_t>(std::min<uint32_t>(message.record.length, wire::kTailBytes));
  operation->record.length = kept;
  std::memset(operation->tail.data(), 0, 2 * kWord);
  std::memcpy(operation->tail.data(), message.last + (message.record.length - kept), kept);

  uint64_t length = size;
  if (verb != Verb::kWrite) length = verb == Verb::kRead ? WordAt(operation->tail.data()) : kWord;
  const wire::Whole whole = operation->whole =
      wire::IsPart(message.record) ? message.whole : wire::Whole{message.target.address, length};
  const Code code = Locate(*operation, length, whole);
  operation->event = {.code = code, .size = length, .value = message.immediate};
  operation->bytes = verb == Verb::kWrite && code == Code::kOk ? size - kept : 0;

  if (verb == Verb::kWrite && message.has_immediate() && code == Code::kOk) {
    operation->partner = matcher_.Take();
    if (operation->partner == nullptr) {
      rare_.Note("immediate_without_receive");
      if (!notifying_.is_linked()) regions_.notifying.push_back(notifying_);
      if (!is_held_over) served_.Give(operation);
      return nullptr;
    }
  }
  if (is_held_over) {
    held_over_.Pop();
  } else {
    ++open_;
  }
  refused_part_ = HasMore(*operation) ? code : Code::kOk;
  TakeClaim(*operation, code == Code::kOk ? length : 0, is_held_over);
  return operation;
}

inline void Responder::TakeClaim(Operation& operation, uint64_t length, bool is_held_over) {
  Claim& claim = operation.claim;
  const uintptr_t begin = operation.data.address();
  const bool is_exclusive = operation.record.verb != Verb::kRead;
  if (is_held_over) [[unlikely]] {
    if (claim.is_held && !claim.is_yielded && claim.begin == begin && claim.end == begin + length &&
        claim.is_exclusive == is_exclusive) {
      return rare_.Note("claim_held_over");
    }
    regions_.claims.Release(claim);
    // A new claim could come to wait for those behind it.
    if (length > 0) DropHeldOver();
  }
  claim = {.begin = begin,
           .end = begin + length,
           .operation = &operation,
           .claimant = &claimant_,
           .is_exclusive = is_exclusive,
           .is_granted = true};
  if (length > 0) regions_.claims.Add(claim);
  if (!claim.is_granted) rare_.Note("claim_waited");
}

// Points the operation at its range, or says why not.
Code Responder::Locate(Operation& operation, uint64_t length, const wire::Whole& whole) {
  operation.data = Memory(nullptr);
  operation.body.is_copy_only = false;
  const auto [key, address] = operation.target;
  const uint8_t right = RightFor(operation.record.verb);
  if (refused_part_ != Code::kOk) return refused_part_;
  if ((options_.denied & right) != 0) return Code::kNotAllowed;
  if (key == 0 && length == 0 && whole.length == 0) {
    return Code::kOk;  // A bare immediate needs no region.
  }
  const auto found = regions_.exposures.find(key);
  if (found == regions_.exposures.end()) return Code::kWrongKey;

  const Exposure& exposure = found->second;
  if ((exposure.rights & right) == 0) return Code::kNotAllowed;
  if (!Holds(exposure, address, length) || !Holds(exposure, whole.address, whole.length)) {
    return Code::kOutOfRange;
  }
  const Memory data(exposure.part.data() + (address - exposure.base), exposure.region->name());
  if (right == Exposure::kAtomic && data.address() % kWord != 0) return Code::kOutOfRange;
  operation.data = data;
  operation.body.is_copy_only = !exposure.zero_copy_writes;
  return Code::kOk;
}

void Responder::Execute(Operation* operation) {
  assert(operation->claim.is_granted && "nothing takes effect while another has its range");
  regions_.is_served = true;
  if (operation->event.code == Code::kOk && !HasMore(*operation)) ++counters_.messages_received;
  if (operation->record.verb != Verb::kWrite) return Answer(operation);
  counters_.bytes_received += operation->event.size;
  copier_.Publish(operation->data + operation->bytes, operation->own_tail(),
                  operation->record.length);
  Drop(operation, Code::kOk);
}

void Responder::Answer(Operation* operation) {
  copier_.AwaitDue();
  const Code code = operation->event.code;
  operation->bytes = code == Code::kOk ? operation->event.size : 0;
  if (operation->bytes > wire::kTailBytes) {
    ++fetching_;
  } else {
    if (operation->bytes > 0 && operation->record.verb == Verb::kRead) {
      copier_.CopyNow(operation->own_tail(), operation->data, operation->bytes);
    } else if (operation->bytes > 0) {
      const uint64_t found = Apply(copier_, *operation);
      std::memcpy(operation->tail.data(), &found, kWord);
    }
    operation->data = operation->own_tail();
    regions_.claims.Release(operation->claim);
  }
  operation->role = Operation::Role::kAnswer;
  operation->has_body = false;
  operation->ticket = operation->body.ticket = 0;
  operation->record = {Verb::kSend, wire::RefusalFlags(code), 0};
  answers_.Push(operation);
}

void Responder::Drop(Operation* operation, Code code) {
  if (Operation* receive = operation->partner) {
    receive->event.kind = code == Code::kOk ? Event::Kind::kNotified : Event::Kind::kReceived;
    receive->event.has_immediate = true;
    receive->event.size = operation->whole.length;
    receive->event.value = operation->event.value;
    matcher_.Finish(receive, code);
  }
  Free(operation);
}

void Responder::Undo(Operation* operation) {
  refused_part_ = Code::kOk;
  if (Operation* receive = std::exchange(operation->partner, nullptr)) matcher_.UndoTake(receive);
  operation->has_body = false;
  held_over_.PushFront(operation);
}

std::optional<uint64_t> Responder::YieldClaims() {
  std::optional<uint64_t> ticket;
  for (Claim* claim : regions_.claims.all()) {
    if (claim->claimant == &claimant_) regions_.claims.Yield(*claim);
    if (IsOwnAnswer(*claim)) ticket = std::max(ticket.value_or(0), TicketOf(*claim->operation));
  }
  return ticket;
}

void Responder::RenewClaims() {
  Claims& claims = regions_.claims;
  for (size_t i = 0; i < claims.all().size();) {
    Claim& claim = *claims.all()[i];
    if (!IsOwnAnswer(claim) || !claim.is_yielded) {
      ++i;
      continue;
    }
    claims.Release(claim);
    claims.Add(claim);
  }
}

bool Responder::AnswersHaveClaims() const {
  return std::ranges::none_of(regions_.claims.all(), [this](const Claim* claim) {
    return IsOwnAnswer(*claim) && !claim->is_granted;
  });
}

void Responder::OnAnswered(Operation* answer) {
  if (answer->claim.is_held) {
    --fetching_;
  } else if (!copies_.empty()) {
    std::erase_if(copies_, [answer](const Copy& copy) { return copy.answer == answer; });
  }
  Free(answer);
}

void Responder::Free(Operation* operation) {
  regions_.claims.Release(operation->claim);
  served_.Give(operation);
  assert(open_ > fetching_ && "each operation is freed once, and no fetch is left counted");
  --open_;
}

void Responder::Refuse(Operation& operation) {
  operation.event.code = Code::kWrongKey;
  operation.bytes = operation.body.bytes = 0;
  regions_.claims.Release(operation.claim);
}

bool Responder::Detach(Operation& answer, uint64_t& spare_bytes) {
  regions_.claims.Release(answer.claim);
  --fetching_;
  if (answer.bytes > spare_bytes) return false;
  spare_bytes -= answer.bytes;
  Copy copy{.answer = &answer};
  copy.bytes.reset(new (std::nothrow) std::byte[answer.bytes]);
  if (copy.bytes == nullptr) return false;
  auto region =
      regions_.device.Register({copy.bytes.get(), answer.bytes}, verbs::Access::kReadOnly);
  if (!region.ok()) return false;
  copy.region = *std::move(region);
  const Memory original = std::exchange(answer.data, Memory(copy.bytes.get(), copy.region->key()));
  copier_.CopyNow(answer.data, original, answer.bytes);
  copies_.push_back(std::move(copy));
  return true;
}

}  // namespace mprud
