// The sending half of an RC queue pair: go-back-N, with no window but the sequence space.
//
// Everything from the first unacknowledged packet on is sent again after a NAK, an RNR NAK and its
// delay, or a timeout. Only timeouts in a row count against the retry limit.

#ifndef MPRUD_SIM_BASELINE_REQUESTER_H_
#define MPRUD_SIM_BASELINE_REQUESTER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/base/units.h"
#include "sim/baseline/headers.h"
#include "sim/nic/fifo.h"

namespace mprud::sim::rc {

// A work request: a whole message, or one stripe of it.
struct Request {
  std::span<const std::byte> bytes;
  uint64_t message = 0;
  uint64_t offset = 0;
  uint32_t stripes = 0;  // Of the message, or zero for a SEND.
};

struct Outgoing {
  Headers headers;
  std::span<const std::byte> payload;
};

class Requester {
 public:
  Requester(uint32_t mtu, uint64_t first_sequence)
      : mtu_(mtu),
        acknowledged_(first_sequence),
        next_(first_sequence),
        sent_(first_sequence),
        end_(first_sequence) {}

  void Post(const Request& request, Time now);

  // When Next() may be called, or kNever.
  Time next_send() const;
  Outgoing Next(Time now);

  // For an ACK or either NAK.
  void OnResponse(const Headers& headers, Time now);

  // The oldest request, if all of it has been acknowledged.
  std::optional<Request> PopDone();

  // The oldest request, whatever became of it. For a queue pair that is being destroyed.
  std::optional<Request> PopAny();

  // Call OnTimeout() at the deadline. It returns false if the retries are used up.
  Time deadline() const { return deadline_; }
  bool OnTimeout(Time now);

  uint64_t retransmissions() const { return retransmissions_; }

 private:
  struct Entry {
    Request request;
    uint64_t first = 0;  // Sequence numbers.
    uint64_t end = 0;
  };

  void GoBack();

  uint32_t mtu_;
  Fifo<Entry> entries_;
  size_t cursor_ = 0;  // No later than the entry that holds `next_`.

  // Each is one past the last such packet.
  uint64_t acknowledged_;
  uint64_t next_;
  uint64_t sent_;
  uint64_t end_;

  uint32_t unasked_ = 0;  // Packets since the last that asked for an ACK.
  Time asked_at_;
  Time resume_at_;
  Time deadline_ = kNever;
  uint32_t retries_ = 0;
  uint64_t retransmissions_ = 0;
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_REQUESTER_H_
