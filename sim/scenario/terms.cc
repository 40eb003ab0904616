#include "sim/scenario/terms.h"

#include <algorithm>

#include "core/base/random.h"

namespace mprud::sim {

Fates::Fates(const Ops& ops, const Terms& terms, std::span<const uint64_t> sizes)
    : ops_(ops), terms_(terms), sizes_(sizes) {
  if (!terms.stops_at_failure) return;
  const auto consider = [this](uint64_t message) {
    if (RefusalOf(message) != Code::kOk) stop_ = std::min(stop_, message);
  };
  for (uint64_t turn = 0; turn < ops.turns.size(); ++turn) consider(turn);
  std::ranges::for_each(terms.invalid, consider);
}

Code Fates::RefusalOf(uint64_t message) const {
  if (!terms_.has_refusals()) return Code::kOk;
  const Op op = ops_.of(message);
  if (terms_.Denies(op)) return Code::kNotAllowed;
  if (!std::ranges::binary_search(terms_.invalid, message)) return Code::kOk;
  const uint64_t size = sizes_[message % sizes_.size()];
  // No receive is too short for an empty message.
  if (op == Op::kSend) return size > 0 ? Code::kTruncated : Code::kOk;
  return Mix(message + size) % 2 == 0 ? Code::kWrongKey : Code::kOutOfRange;
}

uint64_t Fates::CountFailures(uint64_t count) const {
  uint64_t failures = 0;
  for (uint64_t message = 0; message < count; ++message) {
    if (of(message) != Code::kOk) ++failures;
  }
  return failures;
}

}  // namespace mprud::sim
