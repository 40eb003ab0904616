// The sending half of an RC queue pair: its requests, cut into packets. A subclass says what is
// sent again.

#ifndef MPRUD_SIM_BASELINE_SEND_HALF_H_
#define MPRUD_SIM_BASELINE_SEND_HALF_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/base/units.h"
#include "sim/baseline/headers.h"
#include "sim/nic/fifo.h"

namespace mprud::sim::rc {

// A work request: a whole operation, or one stripe of it.
struct Request {
  std::span<const std::byte> bytes;
  uint64_t message = 0;
  uint64_t offset = 0;
  uint32_t stripes = 0;  // Of the operation, if it takes a receive by an immediate.
  Headers::Kind kind = stripes == 0 ? Headers::Kind::kSend : Headers::Kind::kWrite;
};

struct Outgoing {
  Headers headers;
  std::span<const std::byte> payload;
};

class SendHalf {
 public:
  SendHalf(uint32_t mtu, uint64_t first_sequence)
      : mtu_(mtu), acknowledged_(first_sequence), sent_(first_sequence), end_(first_sequence) {}
  virtual ~SendHalf() = default;

  void Post(const Request& request, Time now);

  // When Next() may be called, or kNever.
  virtual Time next_send() const = 0;
  virtual Outgoing Next(Time now) = 0;

  // For any ACK or NAK.
  virtual void OnResponse(const Headers& headers, Time now, std::span<const std::byte> payload) = 0;

  // The oldest request, if all of it has been acknowledged.
  std::optional<Request> PopDone();
  // The oldest request, whatever became of it. For a queue pair that is being destroyed.
  std::optional<Request> PopAny();

  // Call OnTimeout() at the deadline. It returns false if the retries are used up.
  Time deadline() const { return deadline_; }
  virtual bool OnTimeout(Time now) = 0;

  uint64_t retransmissions() const { return retransmissions_; }

 protected:
  // Each is one past the last such packet.
  uint64_t acknowledged() const { return acknowledged_; }
  uint64_t sent() const { return sent_; }
  uint64_t end() const { return end_; }
  // The same, for those that the sequence space lets it send.
  uint64_t sendable() const { return std::min(end_, acknowledged_ + kSequenceSpace / 2 - 1); }

  // Makes that packet, and counts it as sent.
  Outgoing Cut(uint64_t sequence, Time now);
  // Takes in what a response acknowledges. Returns how much of that is new, or nothing if it is
  // stale.
  std::optional<uint64_t> Acknowledge(const Headers& headers);
  void set_deadline(Time deadline) { deadline_ = deadline; }

 private:
  struct Entry {
    Request request;
    uint64_t first = 0;  // Sequence numbers.
    uint64_t end = 0;
  };

  uint32_t mtu_;
  Fifo<Entry> entries_;
  uint64_t acknowledged_;
  uint64_t sent_;
  uint64_t end_;

  uint32_t unasked_ = 0;  // Packets since the last that asked for an ACK.
  Time asked_at_;
  Time deadline_ = kNever;
  uint64_t retransmissions_ = 0;
};

}  // namespace mprud::sim::rc

#endif  // MPRUD_SIM_BASELINE_SEND_HALF_H_
