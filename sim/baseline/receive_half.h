// The receiving half of an RC queue pair, and DCQCN's notification point. A subclass says which
// packets it takes.
//
// It owes at most one answer and one CNP at a time: newer news replaces what has not left yet.

#ifndef MPRUD_SIM_BASELINE_RECEIVE_HALF_H_
#define MPRUD_SIM_BASELINE_RECEIVE_HALF_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/units.h"
#include "sim/baseline/headers.h"
#include "sim/baseline/parameters.h"

namespace mprud::sim::rc {

// Where a packet's payload belongs.
struct Landing {
  uint64_t message = 0;  // May have kAnswerBit.
  uint64_t offset = 0;
};

class ReceiveHalf {
 public:
  virtual ~ReceiveHalf() = default;

  // Nothing if the packet is dropped. Operations from `first_unready` on wait for a receive.
  virtual std::optional<Landing> OnRequest(const Headers& headers, uint64_t payload_bytes,
                                           uint64_t first_unready, Time now) = 0;

  // A packet came with an ECN mark.
  void OnCongestion(Time now) {
    if (now < cnp_allowed_) return;
    cnp_allowed_ = now + kCnpInterval;
    owes_cnp_ = true;
  }

  bool owes() const { return owes_cnp_ || answer_; }

  // It must owe something. `payload` comes empty.
  Headers Next(std::vector<std::byte>& payload) {
    if (std::exchange(owes_cnp_, false)) return {.kind = Headers::Kind::kCnp};
    return Write(std::exchange(answer_, std::nullopt).value_or(Headers::Kind::kAck), payload);
  }

  uint64_t duplicates() const { return duplicates_; }

 protected:
  static bool IsReady(uint64_t message, uint64_t first_unready) {
    return message >= kAnswerBit || message < first_unready;
  }

  void Answer(Headers::Kind kind) { answer_ = kind; }
  // A NAK that is waiting acknowledges just as much, and still has to go.
  void AnswerUnlessOwed(Headers::Kind kind) { answer_ = answer_.value_or(kind); }
  void CountDuplicate() { ++duplicates_; }

 private:
  virtual Headers Write(Headers::Kind kind, std::vector<std::byte>& payload) const = 0;

  std::optional<Headers::Kind> answer_;
  bool owes_cnp_ = false;
  Time cnp_allowed_;
  uint64_t duplicates_ = 0;
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_RECEIVE_HALF_H_
