// The word of a host that all atomics aimed at it count up, by one each. A compare-and-swap guesses
// the value, and counts only if it has guessed right.
//
// If each takes effect once and alone, no two of them find the same value, and the word is the
// number of those that counted.

#ifndef MPRUD_SIM_CHECK_COUNTER_H_
#define MPRUD_SIM_CHECK_COUNTER_H_

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "sim/check/findings.h"
#include "sim/nic/byte_ranges.h"

namespace mprud::sim {

class Counter {
 public:
  Counter(std::string host, Findings& findings) : host_(std::move(host)), findings_(findings) {}

  Counter(const Counter&) = delete;
  Counter& operator=(const Counter&) = delete;

  std::span<std::byte> memory() { return std::as_writable_bytes(std::span(&word_, 1)); }

  // For an atomic that may take effect. If it never succeeds, nobody knows whether it has.
  void OnPosted() { ++in_doubt_; }

  // `least` is what the flow's earlier atomics have shown the word to be. Returns the same for the
  // next.
  uint64_t OnSucceeded(uint32_t flow, uint64_t message, uint64_t found, bool has_counted,
                       uint64_t least) {
    --in_doubt_;
    const uint64_t left = found + (has_counted ? 1 : 0);
    const char* fault = nullptr;
    if (left > word_) fault = "which the word has not passed";
    if (has_counted && contains(counted_, found)) fault = "as another that counted did";
    if (found < least) fault = "less than an earlier atomic of its flow left";
    if (fault != nullptr) {
      findings_.Add(Rule::kContent,
                    fmt::format("flow {}, message {} found {} in the word of {}, {}", flow, message,
                                found, host_, fault));
    }
    counted_ += ByteRange(found, left);
    return left;
  }

  // For the end of a run.
  void CheckResting() {
    if (word_ <= length(counted_) + in_doubt_) return;
    findings_.Add(Rule::kOrder,
                  fmt::format("the word of {} is {}, but only {} atomics can have counted", host_,
                              word_, length(counted_) + in_doubt_));
  }

 private:
  std::string host_;
  Findings& findings_;
  uint64_t word_ = 0;
  ByteRanges counted_;  // The values that those found.
  uint64_t in_doubt_ = 0;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_COUNTER_H_
