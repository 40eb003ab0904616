// One entry of the workload: its two ends, and the checker that stands between them.

#ifndef MPRUD_SIM_RUN_FLOW_H_
#define MPRUD_SIM_RUN_FLOW_H_

#include <cstdint>
#include <memory>

#include "sim/check/flow_checker.h"
#include "sim/run/host.h"
#include "sim/run/outcome.h"
#include "sim/run/receiver.h"
#include "sim/run/sender.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

class Flow {
 public:
  Flow(uint32_t number, const FlowSpec& spec, std::unique_ptr<FlowChecker> checker, Host& from,
       Host& to);

  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  void Start(Time origin) { sender_.Start(origin); }
  void OnRestart(uint32_t host);
  void Close();
  void CheckResting() { checker_->CheckResting(); }

  // The set-up has nothing more to do for it.
  bool ready() const {
    return sender_.finished() || (sender_.connected() && receiver_.connected());
  }
  bool finished() const { return sender_.finished() && receiver_.finished(); }
  uint64_t delivered() const { return checker_->messages().delivered; }
  uint64_t count() const { return checker_->count(); }

  FlowOutcome Observe(Time origin);

 private:
  uint32_t number_;
  const FlowSpec& spec_;
  std::unique_ptr<FlowChecker> checker_;
  Receiver receiver_;
  Sender sender_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_FLOW_H_
