// A window after DCTCP, as an example of a controller: it grows by a datagram in a round trip,
// and shrinks by half the recent share of ECN marks, or by what was lost.

#include "sim/controllers/registry.h"

namespace mprud::sim {
namespace {

class Dctcp final : public Controller {
 public:
  explicit Dctcp(const ControllerSetting& setting) : datagram_bytes_(setting.datagram_bytes) {}

  double Adjust(double window, const Feedback& feedback) override {
    const double part = feedback.bytes / window;  // Of a round trip.
    alpha_ += part * (feedback.marked - alpha_) / 16;
    if (feedback.lost_bytes > 0) return window - feedback.bytes / 2;
    if (feedback.marked > 0) return window - feedback.bytes * alpha_ / 2;
    return feedback.was_full ? window + part * datagram_bytes_ : window;
  }

 private:
  double datagram_bytes_;
  double alpha_ = 1;
};

const bool kAdded = AddController<Dctcp>("dctcp");

}  // namespace
}  // namespace mprud::sim
