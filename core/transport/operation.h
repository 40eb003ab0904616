// An operation from its post until its event is polled, or one of a peer's while it is under way
// here.
//
// Nothing may allocate or overflow while datagrams flow. So an operation comes from a pool, is
// itself the node of every queue that it passes through, and in the end is its own event.

#ifndef MPRUD_CORE_TRANSPORT_OPERATION_H_
#define MPRUD_CORE_TRANSPORT_OPERATION_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/base/fifo.h"
#include "core/base/pool.h"
#include "core/base/sequence.h"
#include "core/placement/body.h"
#include "core/transport/claims.h"
#include "core/transport/event.h"
#include "core/wire/message.h"

namespace mprud {

// The fields that a tiny message needs come first.
struct alignas(64) Operation {
  enum class Role : uint8_t {
    kCallers,  // It ends as an event.
    kPart,     // Of a caller's operation that has several, but not the last.
    kAwaited,  // Receives the answer to its partner.
    kServed,   // A peer's one-sided operation, or a part of its send.
    kAnswer,   // What a served read or atomic becomes.
  };

  bool is_peers() const { return role == Role::kServed || role == Role::kAnswer; }
  Memory own_tail() { return Memory(tail.data()); }

  Operation* next;
  Event event;
  Memory data;
  uint64_t bytes;  // To be sent, or that may be written.

  wire::Record record;
  uint32_t immediate;
  uint32_t stream_bytes;  // The front of the message, which travels in segments.
  Role role;
  bool has_body;
  bool is_repaired;  // A second copy of a segment may still wait in the device.
  bool continues;    // Receiving side: it is not the first part of a send that was gathered.
  SegmentNumber first_segment;
  SegmentNumber end_segment;
  uint64_t ticket;  // A send is given back once the transmitter has passed it.

  // A read or atomic and what awaits its answer name each other, until that has come. A served
  // write names the receive that its immediate will end.
  Operation* partner;

  wire::Target target;
  wire::Whole whole;
  uint64_t gathered;  // Receiving side: the bytes of the parts before it,
  uint64_t stepped;   // and how many of those the receive holds.
  Body body;
  Claim claim;
  std::array<std::byte, wire::kTailBytes> tail;  // A write's end, operands, or a small answer.
};

// An endpoint's operations, from their pools to its queue of events.
struct Operations {
  Operations(uint32_t of_caller, uint32_t of_peers) : posted(of_caller), served(of_peers) {}

  // One of the caller's becomes its event, and any other goes back to its pool.
  void Finish(Operation* operation) {
    if (operation->role == Operation::Role::kCallers) return events.Push(operation);
    (operation->is_peers() ? served : posted).Give(operation);
  }

  Pool<Operation> posted;
  Pool<Operation> served;
  Fifo<Operation> events;
};

// Receives that no message has taken.
class ReceiveQueue {
 public:
  bool empty() const { return size_ == 0; }
  uint32_t size() const { return size_; }
  const Operation& front() const { return *receives_.front(); }
  Operation* oldest() const { return receives_.front(); }  // Null if there is none.

  void Push(Operation* receive) {
    receives_.Push(receive);
    ++size_;
  }
  void PutBack(Operation* receive) {
    receives_.PushFront(receive);
    ++size_;
  }
  Operation* Pop() {
    --size_;
    return receives_.Pop();
  }

  // Takes out the oldest that satisfies `test`. Null if none does.
  template <typename Test>
  Operation* Remove(const Test& test) {
    Operation* previous = nullptr;
    for (Operation* receive = receives_.front(); receive != nullptr; receive = receive->next) {
      if (test(*receive)) {
        --size_;
        return receives_.RemoveAfter(previous);
      }
      previous = receive;
    }
    return nullptr;
  }

 private:
  Fifo<Operation> receives_;
  uint32_t size_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_OPERATION_H_
