#include "tools/program/figures.h"

#include <utility>

namespace mprud::tool {
namespace {

Figures AddCounts(Figures sum, const Figures& more) {
  sum.messages_posted += more.messages_posted;
  sum.messages_confirmed += more.messages_confirmed;
  sum.bytes_confirmed += more.bytes_confirmed;
  sum.bytes_sent += more.bytes_sent;
  sum.messages_received += more.messages_received;
  sum.bytes_received += more.bytes_received;
  sum.bytes_in_place += more.bytes_in_place;
  sum.bytes_wrong += more.bytes_wrong;
  sum.longest_gap = std::max(sum.longest_gap, more.longest_gap);
  if (sum.latency.samples == 0) sum.latency = more.latency;
  return sum;
}

}  // namespace

Figures Beside(const Figures& one, const Figures& other) {
  Figures sum = AddCounts(one, other);
  sum.duration = std::max(one.duration, other.duration);
  sum.peak_bytes_per_second = one.peak_bytes_per_second + other.peak_bytes_per_second;
  const auto weight = [](const Figures& side) {
    return std::pair(side.bytes_sent, side.limited.ns);
  };
  if (weight(other) > weight(one)) sum.limited = other.limited;
  // The pause before the first message is no part of the stretch.
  const uint64_t total = sum.limited.total();
  uint64_t& paused = sum.limited[Limit::kSender];
  paused -= std::min(paused, total - std::min<uint64_t>(total, sum.duration.count()));
  return sum;
}

Figures InTurn(const Figures& first, const Figures& next) {
  Figures sum = AddCounts(first, next);
  sum.duration = first.duration + next.duration;
  sum.limited += next.limited;
  sum.peak_bytes_per_second = std::max(first.peak_bytes_per_second, next.peak_bytes_per_second);
  return sum;
}

}  // namespace mprud::tool
