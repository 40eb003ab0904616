// How long a path's datagrams wait in queues on their way out.
//
// A round trip would also count the queues on the way back, which the sender cannot relieve. So the
// gauge takes the one-way delay, less that of the empty path. The two clocks need not agree, since
// their offset cancels. A round's reading is its least sample, which is the standing queue and
// ignores bursts. Short datagrams cross store-and-forward switches sooner, so they are measured
// apart.
//
// The empty path's delay is the least ever seen. A connection that starts behind a queue never sees
// that with data, so the probes that it sent first bound it too.

#ifndef MPRUD_CORE_CONGESTION_QUEUE_GAUGE_H_
#define MPRUD_CORE_CONGESTION_QUEUE_GAUGE_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "core/base/units.h"

namespace mprud {

// The least of some one-way delays, which are nanoseconds modulo 2^32.
class LeastDelay {
 public:
  bool known() const { return known_; }
  void Add(uint32_t delay) {
    if (!known_ || static_cast<int32_t>(delay - least_) < 0) least_ = delay;
    known_ = true;
  }
  void Lengthen(Duration extra) { least_ += static_cast<uint32_t>(extra.count()); }

  // Zero unless both are known.
  Duration Above(const LeastDelay& other) const {
    return Duration(known_ && other.known_ ? static_cast<int32_t>(least_ - other.least_) : 0);
  }

 private:
  uint32_t least_ = 0;
  bool known_ = false;
};

class QueueGauge {
 public:
  // A wait behind its own burst is no standing queue, and says nothing of the path. But it is only
  // an estimate, and one that is too high would draw load. So half of it is taken off, and the
  // empty path is judged without it.
  void Add(uint32_t delay, bool is_full_size, Duration in_burst = {}) {
    Scale& scale = is_full_size ? full_ : short_;
    scale.ever.Add(delay);
    delay -= static_cast<uint32_t>(in_burst.count() / 2);
    scale.round.Add(delay);
    if (is_full_size) {
      latest_ = {};
      latest_.Add(delay);
    }
  }
  // How much longer the latest full datagram took than the quickest of its round.
  Duration spread() const { return latest_.Above(full_.round); }

  void AddProbe(uint32_t delay) { probes_.Add(delay); }
  void ForgetProbes() { probes_ = {}; }
  const LeastDelay& probes() const { return probes_; }

  // Ends the round. `forwarding` is how much longer than `probes` a full datagram may take on the
  // empty path. Short datagrams count only if there were no others, and only above `slack`.
  std::optional<Duration> Read(const LeastDelay& probes, Duration forwarding, Duration slack) {
    const LeastDelay full = std::exchange(full_.round, {});
    const LeastDelay others = std::exchange(short_.round, {});
    const auto queue_of = [&](const LeastDelay& round, const LeastDelay& ever) {
      const Duration by_probes = round.Above(probes);
      return std::max({round.Above(ever), by_probes - std::min(forwarding, by_probes), Duration{}});
    };
    if (full.known()) return queue_of(full, full_.ever);
    if (others.known()) return std::max(Duration{}, queue_of(others, short_.ever) - slack);
    return std::nullopt;
  }

  // That much of the delay has turned out to be distance.
  void Lengthen(Duration extra) {
    for (LeastDelay* least : {&full_.ever, &short_.ever, &probes_}) least->Lengthen(extra);
  }

 private:
  struct Scale {
    LeastDelay ever;
    LeastDelay round;
  };

  Scale full_;
  Scale short_;
  LeastDelay probes_;
  LeastDelay latest_;
};

}  // namespace mprud

#endif  // MPRUD_CORE_CONGESTION_QUEUE_GAUGE_H_
