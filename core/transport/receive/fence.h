// Keeps the bytes of writes out of their regions for a while.
//
// Bytes arrive long before their message's turn. In a stream that stops at a failure, a write must
// change nothing if an earlier message fails, and any of those still can. So its bytes wait in
// spare buffers until all before it have succeeded. In every stream, a write of up to 16 KiB waits
// until it can land whole, so that a silent peer leaves none half done.

#ifndef MPRUD_CORE_TRANSPORT_RECEIVE_FENCE_H_
#define MPRUD_CORE_TRANSPORT_RECEIVE_FENCE_H_

#include <algorithm>
#include <cstdint>

#include "core/placement/parking.h"
#include "core/placement/placer.h"
#include "core/transport/operation.h"

namespace mprud {

// Puts bytes of a message in their place, as far as that has room.
inline void CopyIn(Copier& copier, const Operation& operation, uint64_t offset, wire::Bytes bytes) {
  if (offset >= operation.bytes) return;
  copier.Copy(operation.data + offset, Memory(bytes.data()),
              std::min<uint64_t>(bytes.size(), operation.bytes - offset));
}

class Fence {
 public:
  Fence(BufferPool& buffers, Copier& copier, Placer& placer)
      : placer_(placer), kept_(buffers, copier, BufferPool::kParkedSegment) {}

  bool has_room() const { return kept_.room() > 0 && kept_.size() < 1U << kPartBits; }

  bool empty() const { return kept_.empty(); }

  // False if there is no room.
  bool Keep(MessageNumber message, uint32_t offset, wire::Bytes bytes) {
    return has_room() && kept_.Park(message.value() << kPartBits | kept_.size(), offset,
                                    Memory(bytes.data()), bytes.size());
  }

  // For a write that has others before it.
  void KeepBody(Operation& write) {
    write.body.is_copy_only = true;
    if (first_body_ == nullptr) MoveTo(&write);
  }

  // For the oldest open message.
  void Release(const Operation& front, MessageNumber message) {
    for (; !kept_.empty() && kept_.lowest().name >> kPartBits == message.value();
         kept_.FreeLowest()) {
      CopyIn(kept_.copier(), front, kept_.lowest().offset,
             {kept_.lowest().data, kept_.lowest().length});
    }
  }

  // All before this message have succeeded.
  void OnFront(const Operation& front, MessageNumber message) {
    if (&front != first_body_) return;
    Release(front, message);
    const Operation* next = front.next;
    while (next != nullptr && !(next->has_body && next->record.verb == wire::Verb::kWrite)) {
      next = next->next;
    }
    MoveTo(next);
  }

  void Clear() { kept_.Clear(); }

 private:
  static constexpr int kPartBits = 12;

  void MoveTo(const Operation* write) {
    first_body_ = write;
    placer_.SetFence(write != nullptr ? write->body.first : Placer::kNoFence);
  }

  Placer& placer_;
  Parking kept_;                           // What came in segments.
  const Operation* first_body_ = nullptr;  // Whose chunks the placer keeps back.
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_RECEIVE_FENCE_H_
