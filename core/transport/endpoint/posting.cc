#include "core/transport/endpoint/posting.h"

#include <string>

namespace mprud {
namespace {

static_assert(kMaxUnregistered <= wire::kMaxTinyBytes && kMaxUnregistered < wire::kMinMtu);

Status Check(const Resources& resources, const Work& work) {
  const size_t most = work.kind == Work::Kind::kSend   ? kMaxParts
                      : work.kind <= Work::Kind::kRead ? 1
                                                       : 0;
  if (work.parts.size() > most) {
    return Error{Code::kInvalidArgument, "the operation has " + std::to_string(work.parts.size()) +
                                             " buffers; its kind takes up to " +
                                             std::to_string(most)};
  }
  if (work.immediate && work.kind >= Work::Kind::kRead) {
    return Error{Code::kInvalidArgument, "only a send or a write can carry an immediate"};
  }
  for (const Part& part : work.parts) {
    if (!IsUsable(part)) return ExplainRefusal(resources, part);
  }
  if (resources.operations.available() < work.cost()) return ExplainRefusal(resources, {});
  return {};
}

// The request's bytes are its own arguments, and a second operation takes the answer.
Operation* MakeQuestion(Resources& resources, ConnectionId id, const Work& work, const Part& part) {
  const bool is_read = work.kind == Work::Kind::kRead;
  Operation* request = MakeOperation(resources, is_read ? Event::Kind::kRead : Event::Kind::kAtomic,
                                     id, part, work.tag);
  Operation* awaited = MakeOperation(resources, Event::Kind::kReceived, id, part, 0);
  awaited->role = Operation::Role::kAwaited;
  awaited->partner = request;
  request->partner = awaited;
  request->data = request->tail.data();
  if (is_read) {
    request->record.verb = wire::Verb::kRead;
    request->bytes = wire::Put(request->data, uint64_t{part.bytes.size()}) - request->data;
    return request;
  }
  request->record.verb =
      work.kind == Work::Kind::kFetchAdd ? wire::Verb::kFetchAdd : wire::Verb::kCompareSwap;
  request->bytes = wire::Put(wire::Put(request->data, work.operand), work.expected) - request->data;
  awaited->data = awaited->tail.data();
  awaited->bytes = request->event.size = sizeof(uint64_t);
  return request;
}

}  // namespace

Error ExplainRefusal(const Resources& resources, const Part& part) {
  if (!IsUsable(part)) {
    return {Code::kInvalidArgument,
            "the buffer of " + std::to_string(part.bytes.size()) +
                (part.region != nullptr ? " bytes is not within the region; register it first"
                                        : " bytes has no region; register it first")};
  }
  return {Code::kExhausted, "all " + std::to_string(resources.operations.capacity()) +
                                " operations are in use; poll events, or configure more"};
}

Status MakeWork(Resources& resources, ConnectionId id, const Work& work, Fifo<Operation>& made) {
  if (Status status = Check(resources, work); !status.ok()) return status;

  uint64_t gathered = 0;
  for (size_t i = 0; i + 1 < work.parts.size(); ++i) {
    Operation* part = MakeOperation(resources, Event::Kind::kSent, id, work.parts[i], 0);
    part->role = Operation::Role::kPart;
    part->record.flags = wire::Record::kMore;
    gathered += part->bytes;
    made.Push(part);
  }

  const Part last = work.parts.empty() ? Part{} : work.parts.back();
  Operation* operation = nullptr;
  if (work.kind >= Work::Kind::kRead) {
    operation = MakeQuestion(resources, id, work, last);
  } else {
    const bool is_send = work.kind == Work::Kind::kSend;
    operation = MakeOperation(resources, is_send ? Event::Kind::kSent : Event::Kind::kWritten, id,
                              last, work.tag);
    operation->event.size += gathered;
    operation->record = {is_send ? wire::Verb::kSend : wire::Verb::kWrite,
                         work.immediate ? wire::Record::kImmediate : uint8_t{0}};
    operation->immediate = work.immediate.value_or(0);
  }
  operation->target = {work.key, work.address};
  made.Push(operation);
  return {};
}

}  // namespace mprud
