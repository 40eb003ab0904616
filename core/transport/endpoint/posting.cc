#include "core/transport/endpoint/posting.h"

#include <string>

namespace mprud {
namespace {

static_assert(kMaxUnregistered <= wire::kMaxTinyBytes && kMaxUnregistered < wire::kMinMtu);

Status Check(const Pool<Operation>& pool, const Work& work) {
  const size_t most = work.is_atomic() ? 0 : kMaxParts;
  if (work.parts.size() > most) {
    return Error{Code::kInvalidArgument, "the operation has " + std::to_string(work.parts.size()) +
                                             " buffers; its kind takes up to " +
                                             std::to_string(most)};
  }
  if (work.immediate && work.is_answered()) {
    return Error{Code::kInvalidArgument, "only a send or a write can carry an immediate"};
  }
  for (const Part& part : work.parts) {
    if (!IsUsable(part)) return ExplainRefusal(pool, part);
  }
  if (pool.available() < work.cost()) return ExplainRefusal(pool, {});
  return {};
}

// The request's bytes are its own arguments, and a second operation takes the answer.
Operation* MakeQuestion(Pool<Operation>& pool, ConnectionId id, const Work& work,
                        const Part& part) {
  const bool is_read = work.kind == Work::Kind::kRead;
  Operation* request =
      MakeOperation(pool, is_read ? Event::Kind::kRead : Event::Kind::kAtomic, id, part, work.tag);
  Operation* awaited = MakeOperation(pool, Event::Kind::kReceived, id, part, 0);
  awaited->role = Operation::Role::kAwaited;
  awaited->partner = request;
  request->partner = awaited;
  request->data = request->own_tail();
  std::byte* const arguments = request->tail.data();
  if (is_read) {
    request->record.verb = wire::Verb::kRead;
    request->bytes = wire::Put(arguments, uint64_t{part.bytes.size()}) - arguments;
    return request;
  }
  request->record.verb =
      work.kind == Work::Kind::kFetchAdd ? wire::Verb::kFetchAdd : wire::Verb::kCompareSwap;
  request->bytes = wire::Put(wire::Put(arguments, work.operand), work.expected) - arguments;
  awaited->data = awaited->own_tail();
  awaited->bytes = request->event.size = sizeof(uint64_t);
  return request;
}

Operation* MakePart(Pool<Operation>& pool, ConnectionId id, const Work& work, const Part& part) {
  if (work.is_answered()) return MakeQuestion(pool, id, work, part);
  const bool is_send = work.kind == Work::Kind::kSend;
  Operation* operation =
      MakeOperation(pool, is_send ? Event::Kind::kSent : Event::Kind::kWritten, id, part, work.tag);
  operation->record.verb = is_send ? wire::Verb::kSend : wire::Verb::kWrite;
  return operation;
}

}  // namespace

Error ExplainRefusal(const Pool<Operation>& pool, const Part& part) {
  if (!IsUsable(part)) {
    return {Code::kInvalidArgument,
            "the buffer of " + std::to_string(part.bytes.size()) +
                (part.region != nullptr ? " bytes is not within the region; register it first"
                                        : " bytes has no region; register it first")};
  }
  return {Code::kExhausted, "all " + std::to_string(pool.capacity()) +
                                " operations are in use; poll events, or configure more"};
}

Status MakeWork(Pool<Operation>& pool, ConnectionId id, const Work& work, Fifo<Operation>& made) {
  if (Status status = Check(pool, work); !status.ok()) return status;

  // Each part travels as a message of its own, and the last one's event tells of them all.
  uint64_t before = 0;
  const bool has_several = work.parts.size() > 1;
  const uint8_t flags = has_several && work.kind != Work::Kind::kSend ? wire::Record::kPart : 0;
  wire::Whole whole{work.address, 0};
  for (const Part& part : work.parts) whole.length += part.bytes.size();
  for (size_t i = 0; i + 1 < work.parts.size(); ++i) {
    Operation* part = MakePart(pool, id, work, work.parts[i]);
    part->role = Operation::Role::kPart;
    part->event.tag = 0;
    part->record.flags = flags | wire::Record::kMore;
    part->target = {work.key, work.address + before};
    part->whole = whole;
    before += work.parts[i].bytes.size();
    made.Push(part);
  }

  Operation* last = MakePart(pool, id, work, work.parts.empty() ? Part{} : work.parts.back());
  last->event.size += before;
  last->record.flags = flags | (work.immediate ? wire::Record::kImmediate : 0);
  last->immediate = work.immediate.value_or(0);
  last->target = {work.key, work.address + before};
  last->whole = whole;
  made.Push(last);
  return {};
}

}  // namespace mprud
