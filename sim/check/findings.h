// What the checkers object to. One finding fails a run, so only the first few are kept.

#ifndef MPRUD_SIM_CHECK_FINDINGS_H_
#define MPRUD_SIM_CHECK_FINDINGS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/units.h"
#include "sim/nic/clock.h"

namespace mprud::sim {

enum class Rule : uint8_t {
  kContent,     // A delivered message is whole and right.
  kOrder,       // Messages take effect once, in their flow's order.
  kBounds,      // Nothing is written outside a posted buffer or a write's range.
  kOwnership,   // Nothing touches a buffer that was given back, or changes a send buffer.
  kIsolation,   // No connection's bytes land in another connection's buffer.
  kStray,       // A byte is old or new, unless a NIC misplaced it where that is allowed.
  kRefusal,     // What is refused, denied, or behind a failure that stops, has no effect.
  kCompletion,  // Every operation completes once, and a send succeeds only if delivered.
  kDevice,      // The device is used by its rules.
  kProgress,    // The transport takes valid calls, and lets time pass.
  kLeak,        // Closing every connection gives every resource back.
  kDeadlock,    // PFC never stops a ring of links for good.
};

constexpr std::string_view Name(Rule rule) {
  switch (rule) {
    case Rule::kContent:
      return "content";
    case Rule::kOrder:
      return "order";
    case Rule::kBounds:
      return "bounds";
    case Rule::kOwnership:
      return "ownership";
    case Rule::kIsolation:
      return "isolation";
    case Rule::kStray:
      return "stray";
    case Rule::kRefusal:
      return "refusal";
    case Rule::kCompletion:
      return "completion";
    case Rule::kDevice:
      return "device";
    case Rule::kProgress:
      return "progress";
    case Rule::kLeak:
      return "leak";
    case Rule::kDeadlock:
      return "deadlock";
  }
  return "unknown";
}

struct Finding {
  Rule rule;
  Time at;
  std::string text;  // Holds no memory address, so it is the same in every run.
};

class Findings {
 public:
  static constexpr size_t kMaxKept = 16;

  explicit Findings(const Clock& clock) : clock_(clock) {}

  void Add(Rule rule, std::string text) {
    if (kept_.size() < kMaxKept) kept_.push_back({rule, clock_.now(), std::move(text)});
  }

  Time now() const { return clock_.now(); }
  bool empty() const { return kept_.empty(); }
  const std::vector<Finding>& kept() const { return kept_; }

 private:
  const Clock& clock_;
  std::vector<Finding> kept_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_FINDINGS_H_
