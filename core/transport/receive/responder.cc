#include "core/transport/receive/responder.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>
#include <span>
#include <utility>

namespace mprud {
namespace {

using wire::Verb;

constexpr size_t kWord = sizeof(uint64_t);

bool IsAligned(const std::byte* address) {
  return reinterpret_cast<uintptr_t>(address) % kWord == 0;
}

uint64_t WordAt(const std::byte* address) {
  uint64_t word = 0;
  std::memcpy(&word, address, kWord);
  return word;
}

std::atomic_ref<uint64_t> AtomicAt(std::byte* address) {
  return std::atomic_ref(*reinterpret_cast<uint64_t*>(address));
}

// Programs poll the last byte or word from another thread, and then read the rest.
void LandTail(std::byte* home, std::span<const std::byte> tail) {
  if (tail.empty()) return;
  const bool ends_in_word = tail.size() >= kWord && IsAligned(home + tail.size());
  const size_t before = tail.size() - (ends_in_word ? kWord : 1);
  std::memcpy(home, tail.data(), before);
  if (ends_in_word) {
    AtomicAt(home + before).store(WordAt(&tail[before]), std::memory_order_release);
  } else {
    std::atomic_ref(home[before]).store(tail.back(), std::memory_order_release);
  }
}

// Atomic for the owner's threads too, and for other endpoints that expose the same memory.
uint64_t Apply(const Operation& atomic) {
  const uint64_t operand = WordAt(atomic.tail.data());
  if (atomic.record.verb == Verb::kFetchAdd) return AtomicAt(atomic.data).fetch_add(operand);
  uint64_t found = WordAt(&atomic.tail[kWord]);
  AtomicAt(atomic.data).compare_exchange_strong(found, operand);
  return found;
}

uint8_t RightFor(Verb verb) {
  if (verb == Verb::kWrite) return Exposure::kWrite;
  return verb == Verb::kRead ? Exposure::kRead : Exposure::kAtomic;
}

}  // namespace

Operation* Responder::Admit(const wire::Message& message, uint64_t size) {
  if (is_full()) {
    resources_.Note("served_full");
    return nullptr;
  }
  const Verb verb = message.record.verb;
  Operation* operation = resources_.served.Take();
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
  const Code code = Locate(*operation, length);
  operation->event = {.code = code, .size = length, .value = message.immediate};
  operation->bytes = verb == Verb::kWrite && code == Code::kOk ? size - kept : 0;

  if (verb == Verb::kWrite && message.has_immediate() && code == Code::kOk) {
    operation->partner = matcher_.Take();
    if (operation->partner == nullptr) {
      resources_.Note("immediate_without_receive");
      resources_.notifying.insert(claimant_.connection);
      resources_.served.Give(operation);
      return nullptr;
    }
  }
  ++open_;
  const auto begin = reinterpret_cast<uintptr_t>(operation->data);
  operation->claim = {.begin = begin,
                      .end = code == Code::kOk ? begin + length : begin,
                      .operation = operation,
                      .claimant = &claimant_,
                      .is_exclusive = verb != Verb::kRead,
                      .is_granted = true};
  if (operation->claim.end > begin) resources_.claims.Add(operation->claim);
  if (!operation->claim.is_granted) resources_.Note("claim_waited");
  return operation;
}

// Points the operation at its range, or says why not.
Code Responder::Locate(Operation& operation, uint64_t length) {
  operation.data = nullptr;
  operation.body.is_copy_only = false;
  const auto [key, address] = operation.target;
  const uint8_t right = RightFor(operation.record.verb);
  if ((options_.denied & right) != 0) return Code::kNotAllowed;
  if (key == 0 && length == 0) return Code::kOk;  // A bare immediate needs no region.
  const auto found = resources_.exposures.find(key);
  if (found == resources_.exposures.end()) return Code::kWrongKey;

  const Exposure& exposure = found->second;
  if ((exposure.rights & right) == 0) return Code::kNotAllowed;
  const std::span<const std::byte> bytes = exposure.region->bytes();
  const uint64_t offset = address - exposure.base;
  if (offset > bytes.size() || length > bytes.size() - offset || length > wire::kMaxMessageBytes ||
      (right == Exposure::kAtomic && !IsAligned(bytes.data() + offset))) {
    return Code::kOutOfRange;
  }
  operation.data = const_cast<std::byte*>(bytes.data() + offset);
  operation.key = exposure.region->key();
  operation.body.is_copy_only = !exposure.zero_copy_writes;
  return Code::kOk;
}

void Responder::Execute(Operation* operation) {
  if (operation->event.code == Code::kOk) ++counters_.messages_received;
  if (operation->record.verb != Verb::kWrite) return Answer(operation);
  counters_.bytes_received += operation->event.size;
  LandTail(operation->data + operation->bytes,
           std::span(operation->tail).first(operation->record.length));
  Drop(operation, Code::kOk);
}

void Responder::Answer(Operation* operation) {
  const Code code = operation->event.code;
  operation->bytes = code == Code::kOk ? operation->event.size : 0;
  if (operation->bytes > wire::kTailBytes) {
    ++fetching_;
  } else {
    if (operation->bytes > 0 && operation->record.verb == Verb::kRead) {
      std::memcpy(operation->tail.data(), operation->data, operation->bytes);
    } else if (operation->bytes > 0) {
      const uint64_t found = Apply(*operation);
      std::memcpy(operation->tail.data(), &found, kWord);
    }
    operation->data = operation->tail.data();
    resources_.claims.Release(operation->claim);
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
    receive->event.size = operation->event.size;
    receive->event.value = operation->event.value;
    matcher_.Finish(receive, code);
  }
  Free(operation);
}

void Responder::Undo(Operation* operation) {
  if (operation->partner != nullptr) matcher_.UndoTake(operation->partner);
  Free(operation);
}

std::optional<uint64_t> Responder::YieldClaims() {
  std::optional<uint64_t> ticket;
  for (Claim* claim : resources_.claims.all()) {
    if (claim->claimant == &claimant_) resources_.claims.Yield(*claim);
    if (IsOwnAnswer(*claim)) ticket = std::max(ticket.value_or(0), TicketOf(*claim->operation));
  }
  return ticket;
}

void Responder::RenewClaims() {
  Claims& claims = resources_.claims;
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
  return std::ranges::none_of(resources_.claims.all(), [this](const Claim* claim) {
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
  resources_.claims.Release(operation->claim);
  resources_.served.Give(operation);
  --open_;
}

void Responder::Refuse(Operation& operation) {
  operation.event.code = Code::kWrongKey;
  operation.bytes = operation.body.bytes = 0;
  resources_.claims.Release(operation.claim);
}

bool Responder::Detach(Operation& answer, uint64_t& spare_bytes) {
  resources_.claims.Release(answer.claim);
  --fetching_;
  if (answer.bytes > spare_bytes) return false;
  spare_bytes -= answer.bytes;
  Copy copy{.answer = &answer};
  copy.bytes.reset(new (std::nothrow) std::byte[answer.bytes]);
  if (copy.bytes == nullptr) return false;
  auto region =
      resources_.device.Register({copy.bytes.get(), answer.bytes}, verbs::Access::kReadOnly);
  if (!region.ok()) return false;
  copy.region = *std::move(region);
  std::memcpy(copy.bytes.get(), answer.data, answer.bytes);
  answer.data = copy.bytes.get();
  answer.key = copy.region->key();
  copies_.push_back(std::move(copy));
  return true;
}

}  // namespace mprud
