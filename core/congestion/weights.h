// How a connection's window is split among its paths.
//
// Weight moves from paths with longer queues than the connection's average to those with shorter
// ones. So paths with bottlenecks of their own each fill theirs, and a hot path is relieved before
// the window has to shrink. A slight pull towards equal weights keeps every path in use, and so
// measured.

#ifndef MPRUD_CORE_CONGESTION_WEIGHTS_H_
#define MPRUD_CORE_CONGESTION_WEIGHTS_H_

#include <cstdint>
#include <vector>

#include "core/base/index_set.h"
#include "core/base/prefetch.h"

namespace mprud {

class Weights {
 public:
  explicit Weights(uint32_t paths) : weights_(paths, 1) {}

  // Of the window. The parts of the paths given to Spread() add up to one.
  double part(uint32_t path) const { return weights_[path] * scale_; }

  // One for a path with an even share.
  double weight(uint32_t path) const { return weights_[path]; }
  double usual_price_ns() const { return usual_price_ns_; }

  // One round trip of a path.
  struct Reading {
    double price_ns;  // Its queue, and more for ECN marks.
    double tolerance_ns;
    double round_trip_ns;
    double part;          // Of the window, that it carried.
    double lost;          // The part of that which was lost.
    double pull;          // Towards an even share, 0 to 1.
    double noise_ns = 0;  // A difference in price that means nothing.
  };
  void OnReading(uint32_t path, const Reading& reading);

  // From now on the window goes to `paths`. Those that are `idle` have had no reading to raise
  // them.
  void Spread(IndexSet paths, IndexSet idle, double pull);

  void Set(uint32_t path, double weight);

  void Prefetch(uint32_t path) const { PrefetchObject(&weights_[path]); }

 private:
  std::vector<double> weights_;
  IndexSet sharing_;
  double sum_ = 1;
  double scale_ = 1;
  double usual_price_ns_ = 0;
};

}  // namespace mprud

#endif  // MPRUD_CORE_CONGESTION_WEIGHTS_H_
