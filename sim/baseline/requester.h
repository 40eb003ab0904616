// Go-back-N, with no window but the sequence space.
//
// Everything from the first unacknowledged packet on is sent again after a NAK, an RNR NAK and its
// delay, or a timeout. Only timeouts in a row count against the retry limit.

#ifndef MPRUD_SIM_BASELINE_REQUESTER_H_
#define MPRUD_SIM_BASELINE_REQUESTER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "sim/baseline/send_half.h"

namespace mprud::sim::rc {

class Requester final : public SendHalf {
 public:
  Requester(uint32_t packet_bytes, uint64_t first_sequence)
      : SendHalf(packet_bytes, first_sequence), next_(first_sequence) {}

  Time next_send() const override { return next_ < sendable() ? resume_at_ : kNever; }
  Outgoing Next(Time now) override { return Cut(next_++, now); }
  void OnResponse(const Headers& headers, Time now, std::span<const std::byte> payload) override;
  bool OnTimeout(Time now) override;

 private:
  uint64_t next_;
  Time resume_at_;
  uint32_t retries_ = 0;
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_REQUESTER_H_
