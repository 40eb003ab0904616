// A send or receive from the moment it is posted until its event is polled. It is the node of
// every queue that it passes through, so none of them can overflow.

#ifndef MPRUD_CORE_TRANSPORT_OPERATION_H_
#define MPRUD_CORE_TRANSPORT_OPERATION_H_

#include <cstddef>
#include <cstdint>

#include "core/base/fifo.h"
#include "core/base/sequence.h"
#include "core/placement/body.h"
#include "core/transport/event.h"

namespace mprud {

struct Operation {
  Operation* next;
  Event event;
  std::byte* data;
  uint64_t capacity;      // Of the buffer. event.size is that of the message.
  uint32_t key;           // Of the buffer's region.
  uint32_t stream_bytes;  // The front of the message, which travels in segments.
  SegmentNumber first_segment;
  SegmentNumber end_segment;
  uint64_t ticket;  // A send is given back once the transmitter has passed it.
  Body body;

  bool has_body() const { return event.size > stream_bytes; }
};

using EventQueue = Fifo<Operation>;

inline void Complete(Operation* operation, Code code, EventQueue& events) {
  operation->event.code = code;
  events.Push(operation);
}

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_OPERATION_H_
