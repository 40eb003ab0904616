// Both halves of a queue pair with selective repeat, an adaptive timeout and out-of-order
// placement.
//
// Every packet says where it belongs, so the receiver takes them in any order. Its ACKs list the
// runs that it has beyond a gap. A packet counts as lost once one that was sent half a round trip
// later has arrived, so a fabric may reorder. The timeout only probes: it resends the oldest
// packet, whose ACK shows what else is missing.

#ifndef MPRUD_SIM_BASELINE_SELECTIVE_H_
#define MPRUD_SIM_BASELINE_SELECTIVE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "sim/baseline/receive_half.h"
#include "sim/baseline/send_half.h"
#include "sim/nic/byte_ranges.h"
#include "sim/nic/fifo.h"

namespace mprud::sim::rc {

class SelectiveRequester final : public SendHalf {
 public:
  using SendHalf::SendHalf;

  Time next_send() const override {
    return !lost_.empty() || sent() < sendable() ? resume_at_ : kNever;
  }
  Outgoing Next(Time now) override;
  void OnResponse(const Headers& headers, Time now, std::span<const std::byte> payload) override;
  bool OnTimeout(Time now) override;

 private:
  struct Transmission {
    uint64_t sequence = 0;
    Time at;
  };

  Duration Timeout() const;
  void OnEcho(uint32_t stamp, Time now);
  void FindLosses(std::span<const std::byte> payload);

  Fifo<Transmission> unjudged_;
  uint32_t first_stamp_ = 1;  // That of the first of those.
  uint32_t echoed_stamp_ = 0;
  uint32_t asking_stamp_ = 0;       // Of the latest that asked for an ACK.
  Time arrived_sent_at_ = kAtOnce;  // When the echoed one was sent.
  std::set<uint64_t> lost_;

  std::optional<Duration> round_trip_;
  Duration deviation_{};
  uint32_t doublings_ = 0;
  uint32_t retries_ = 0;  // At the longest timeout.
  Time resume_at_;
};

class SelectiveResponder final : public ReceiveHalf {
 public:
  SelectiveResponder(uint32_t mtu, uint64_t first_sequence)
      : mtu_(mtu), expected_(first_sequence) {}

  std::optional<Landing> OnRequest(const Headers& headers, uint64_t payload_bytes,
                                   uint64_t first_unready, Time now) override;

 private:
  Headers Write(Headers::Kind kind, std::vector<std::byte>& payload) const override;

  uint32_t mtu_;
  uint64_t expected_;
  ByteRanges beyond_;         // Sequence numbers.
  uint64_t asked_until_ = 0;  // One past the highest that asked for an ACK.
  uint32_t unanswered_ = 0;
  uint32_t stamp_ = 0;
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_SELECTIVE_H_
