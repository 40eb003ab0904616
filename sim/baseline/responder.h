// The receiving half of an RC queue pair, and DCQCN's notification point. It takes only the next
// packet in sequence, and only into a posted receive.
//
// It owes at most one answer and one CNP at a time: newer news replaces what has not left yet.

#ifndef MPRUD_SIM_BASELINE_RESPONDER_H_
#define MPRUD_SIM_BASELINE_RESPONDER_H_

#include <cstdint>
#include <optional>

#include "core/base/units.h"
#include "sim/baseline/headers.h"

namespace mprud::sim::rc {

// Where a packet's payload belongs.
struct Landing {
  uint64_t message = 0;
  uint64_t offset = 0;
  uint32_t stripes = 0;  // Of the message if the packet ends one of them, and otherwise zero.
};

class Responder {
 public:
  explicit Responder(uint64_t first_sequence) : expected_(first_sequence) {}

  // Nothing if the packet is dropped. `receives` counts all that were ever posted.
  std::optional<Landing> OnRequest(const Headers& headers, uint64_t payload_bytes,
                                   uint64_t receives, Time now);

  // A packet came with an ECN mark.
  void OnCongestion(Time now);

  bool owes() const { return owes_cnp_ || owes_answer_; }

  // It must owe something.
  Headers Next();

  uint64_t duplicates() const { return duplicates_; }

 private:
  void Answer(Headers::Kind kind);

  uint64_t expected_;
  uint64_t message_ = 0;  // Of the packet expected.
  uint64_t offset_ = 0;

  bool owes_answer_ = false;
  Headers::Kind answer_ = Headers::Kind::kAck;
  Time nak_allowed_;
  bool owes_cnp_ = false;
  Time cnp_allowed_;
  uint64_t duplicates_ = 0;
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_RESPONDER_H_
