#include "tools/program/figures.h"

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
  return sum;
}

Figures InTurn(const Figures& first, const Figures& next) {
  Figures sum = AddCounts(first, next);
  sum.duration = first.duration + next.duration;
  sum.peak_bytes_per_second = std::max(first.peak_bytes_per_second, next.peak_bytes_per_second);
  return sum;
}

}  // namespace mprud::tool
