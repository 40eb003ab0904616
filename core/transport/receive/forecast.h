// Guesses the next messages of a stream from the buffers that wait for them, so that their chunks
// can be granted before they are announced. That saves each message a round trip.
//
// A buffer is expected to be filled if the last one was, and otherwise to get as much as the last
// one did. It is given the body that such a message would have. If the announcement then differs,
// the two sides have numbered their chunks differently, and the stream must begin a new epoch. That
// is slow, so each miss calls for a longer run of messages that would have been guessed right.
//
// Slots then lie in a buffer whose message may turn out shorter, or be refused. So all this needs
// ConnectionOptions::whole_buffers.

#ifndef MPRUD_CORE_TRANSPORT_RECEIVE_FORECAST_H_
#define MPRUD_CORE_TRANSPORT_RECEIVE_FORECAST_H_

#include <algorithm>
#include <cstdint>

#include "core/placement/body.h"
#include "core/transport/operation.h"
#include "core/wire/message.h"

namespace mprud {

class Forecast {
 public:
  // What outlasts an epoch.
  struct History {
    uint64_t size = 0;      // Of the latest message that could have had a body,
    bool fills = true;      // and whether that was the size of its buffer.
    uint32_t hits = 0;      // In a row, whether or not they were acted on.
    uint32_t required = 0;  // Before they are.
  };

  Forecast(bool is_on, uint32_t chunk_bytes, History& history, const ReceiveQueue& receives,
           BodyQueue& bodies)
      : history_(history),
        receives_(receives),
        bodies_(bodies),
        chunk_bytes_(chunk_bytes),
        is_on_(is_on) {}

  bool is_on() const { return is_on_; }
  bool empty() const { return count_ == 0; }
  bool has_missed() const { return has_missed_; }

  // Whether the next message must go through Check(), even if it is a tiny send.
  bool is_watching() const {
    return is_on_ && (!empty() || (!receives_.empty() && receives_.front().bytes >= chunk_bytes_));
  }

  // Gives further buffers their bodies, until those reach `end`.
  void Extend(ChunkNumber end);

  enum class Verdict : uint8_t {
    kUnforeseen,  // It goes the usual way.
    kForeseen,    // The oldest receive has its body already.
    kMissed,
  };

  // For each message, before it takes a receive.
  Verdict Check(const wire::Message& message, uint32_t stream_bytes, uint64_t front_bytes);

  // No slot may be left in the buffers, and no chunk may come for them.
  void Drop();

 private:
  uint64_t Guess(const Operation& receive) const {
    return history_.fills ? receive.bytes : std::min(history_.size, receive.bytes);
  }
  void Learn(const Operation& receive, uint64_t size);
  Verdict Miss();

  History& history_;
  const ReceiveQueue& receives_;
  BodyQueue& bodies_;
  Operation* last_ = nullptr;  // Of the oldest count_ receives, which have been guessed at.
  uint32_t count_ = 0;
  uint32_t chunk_bytes_;
  bool is_on_;

  bool has_missed_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_RECEIVE_FORECAST_H_
