#include "tools/program/copy_time.h"

#include <algorithm>
#include <utility>

namespace mprud::tool {
namespace {

uint64_t Less(uint64_t from, uint64_t part) { return from - std::min(from, part); }

// In the same proportions, with another total.
LimitTimes Scaled(LimitTimes times, uint64_t total) {
  const auto before = static_cast<double>(std::max<uint64_t>(times.total(), 1));
  for (uint64_t& ns : times.ns) {
    ns = static_cast<uint64_t>(static_cast<double>(ns) / before * static_cast<double>(total));
  }
  times[times.longest()] += Less(total, times.total());
  return times;
}

}  // namespace

void CopyClock::Charge(Awaited awaited, Time now) {
  const Duration time = now - std::exchange(latest_, now);
  if (awaited == Awaited::kNetwork) return;
  waits_[awaited == Awaited::kSource ? Limit::kSender : Limit::kReceiver] += time.count();
}

Figures CopyClock::OfSender(Figures own) const {
  own.duration = latest_ - start_;
  // The transport has put every pause down to the sender.
  own.limited[Limit::kSender] = Less(own.limited[Limit::kSender], waits_.total());
  own.limited = Scaled(own.limited, Less(own.duration.count(), waits_.total()));
  own.limited += waits_;
  return own;
}

Figures CopyClock::OfReceiver(Figures own) const {
  own.duration = latest_ - start_;
  own.limited = waits_;
  return own;
}

Figures WholeCopy(const Figures& sender, const Figures& receiver) {
  Figures sum = Beside(sender, receiver);
  sum.duration = sender.duration + receiver.duration;

  // After kEnd there is only the output to wait for, and the sender's last look at its source.
  const uint64_t last_look = receiver.limited[Limit::kSender];
  const uint64_t last_writes = Less(receiver.duration.count(), last_look);

  // Before it, both ends may have seen the same wait for the output.
  LimitTimes others = sender.limited;
  const uint64_t all = others.total();
  const uint64_t output = std::clamp(Less(receiver.limited[Limit::kReceiver], last_writes),
                                     std::min(others[Limit::kReceiver], all), all);
  others[Limit::kReceiver] = 0;
  sum.limited = Scaled(others, all - output);
  sum.limited[Limit::kReceiver] += output + last_writes;
  sum.limited[Limit::kSender] += last_look;
  return sum;
}

}  // namespace mprud::tool
