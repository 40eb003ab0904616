// The receiver for go-back-N. It takes only the next packet in sequence.

#ifndef MPRUD_SIM_BASELINE_RESPONDER_H_
#define MPRUD_SIM_BASELINE_RESPONDER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "sim/baseline/receive_half.h"

namespace mprud::sim::rc {

class Responder final : public ReceiveHalf {
 public:
  explicit Responder(uint64_t first_sequence) : expected_(first_sequence) {}

  std::optional<Landing> OnRequest(const Headers& headers, uint64_t payload_bytes,
                                   uint64_t first_unready, Time now) override;

 private:
  Headers Write(Headers::Kind kind, std::vector<std::byte>& /*payload*/) const override {
    return {.kind = kind, .sequence = kind == Headers::Kind::kAck ? expected_ - 1 : expected_};
  }

  uint64_t expected_;
  Landing landing_;         // Of the packet expected.
  uint64_t following_ = 0;  // The operation after the last, which a SEND does not name.
  Time nak_allowed_;
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_RESPONDER_H_
