// The graceful end of a connection.
//
// Neither side may forget the connection while the other still needs a report from it. So a side
// says Close once its own sends are over, and repeats that until the peer has said the same and has
// heard it. The last confirmation can always be lost, but by then no operation depends on it, so it
// is given up after a few tries.
//
// A side with no receive left says so sooner, or each could wait for the other to take a message.

#ifndef MPRUD_CORE_TRANSPORT_CONNECTION_CLOSER_H_
#define MPRUD_CORE_TRANSPORT_CONNECTION_CLOSER_H_

#include <algorithm>
#include <cstdint>

#include "core/base/units.h"
#include "core/path/poller.h"
#include "core/transport/attention.h"
#include "core/wire/format.h"

namespace mprud {

class Closer {
 public:
  enum class Step : uint8_t {
    kWait,
    kSay,
    kSayLast,  // And the connection is over.
    kOver,
    kGiveUp,  // Nothing has moved for too long.
  };

  struct Status {
    bool has_sends;
    bool has_receives;
    uint64_t progress;
    Duration timeout;
  };

  Closer(const Attention& attention, Duration linger) : attention_(attention), linger_(linger) {}

  bool is_closing() const { return closing_; }
  bool has_said() const { return said_; }
  bool has_heard() const { return heard_; }
  uint32_t tries() const { return tries_; }

  void Begin() { closing_ = true; }

  void OnClose(const wire::Close& close) {
    closing_ = true;
    if (!heard_) tries_when_heard_ = tries_;
    if (!heard_ || close.heard_close == 0) next_try_ = kAtOnce;
    heard_ = true;
    confirmed_ |= close.heard_close != 0;
    peer_gone_ |= close.is_last != 0;
  }

  Step Next(const Status& status, Time now) {
    if (status.progress != progress_ || stalled_since_ == kNever) {
      progress_ = status.progress;
      stalled_since_ = now;
    }
    // On a slow link, a few repairs can take longer than a short peer timeout.
    linger_ = std::max(linger_, kLeastTimeouts * status.timeout);
    if (!status.has_sends) {
      if (peer_gone_) return Step::kOver;
      if (confirmed_ || (heard_ && said_ && tries_ > tries_when_heard_ + kTriesForConfirmation)) {
        return Step::kSayLast;
      }
    }
    if (now >= attention_.After(stalled_since_, linger_)) return Step::kGiveUp;
    is_due_ = !status.has_sends || !status.has_receives;
    const bool has_news = said_ != !status.has_sends || said_final_ != !status.has_receives;
    if (!is_due_ || (now < next_try_ && !has_news)) return Step::kWait;
    if (has_news) tries_ = tries_when_heard_ = 0;
    said_ = !status.has_sends;
    said_final_ = !status.has_receives;
    next_try_ = now + BackOff(status.timeout, tries_++, std::min(now - stalled_since_, linger_));
    return Step::kSay;
  }

  // After Next().
  Time deadline() const {
    return std::min(attention_.After(stalled_since_, linger_), is_due_ ? next_try_ : kNever);
  }

 private:
  static constexpr uint32_t kTriesForConfirmation = 8;
  static constexpr int kLeastTimeouts = 16;

  const Attention& attention_;
  Duration linger_;
  Time stalled_since_ = kNever;
  Time next_try_ = kAtOnce;
  uint64_t progress_ = 0;
  uint32_t tries_ = 0;
  uint32_t tries_when_heard_ = 0;
  bool closing_ = false;
  bool is_due_ = false;
  bool said_ = false;
  bool said_final_ = false;
  bool heard_ = false;
  bool confirmed_ = false;
  bool peer_gone_ = false;
};

}  // namespace mprud

#endif  // MPRUD_CORE_TRANSPORT_CONNECTION_CLOSER_H_
