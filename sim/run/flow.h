// One entry of the workload: its two ends, and the checker that stands between them.

#ifndef MPRUD_SIM_RUN_FLOW_H_
#define MPRUD_SIM_RUN_FLOW_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "sim/check/flow_checker.h"
#include "sim/nic/fifo.h"
#include "sim/run/host.h"
#include "sim/run/memory_budget.h"
#include "sim/run/outcome.h"
#include "sim/run/receiver.h"
#include "sim/run/sender.h"
#include "sim/run/triggers.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

// What the flows of a run share.
struct Workload {
  // A host makes only a few connections at a time. Thousands of handshakes at once would flood the
  // fabric, and the scenario would begin with their losses.
  struct Gate {
    uint32_t admitted = 0;
    Fifo<Sender*> waiting;
  };

  BufferBudget budget;
  uint32_t gate_width = 1;
  std::map<uint32_t, Gate> gates;  // By sending host.
  Triggers triggers;
  uint64_t flows_set_up = 0;  // Connected, or failed.
  uint64_t messages_delivered = 0;
};

// What decides when the messages of a collective's flow are sent.
class Pace {
 public:
  virtual ~Pace() = default;

  // It may be asked again. After a no it calls Flow::Wake() when the answer may have changed.
  virtual bool MayPost(uint64_t message) = 0;
  // The flow has lost its connection. It may be told again.
  virtual void OnBroken(Code cause) = 0;
};

class Flow {
 public:
  struct Ends {
    Host& from;
    Host& to;
    bool is_inside;  // They use the links inside their server.
  };

  // `pace` may be null.
  Flow(uint32_t number, const FlowSpec& spec, std::unique_ptr<FlowChecker> checker,
       const Ends& ends, Pace* pace, Workload& workload);

  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  // The flow begins at its `start`, or when its trigger is raised.
  void Start(Time origin);
  void OnRestart(uint32_t host);
  void Close();

  // For its Pace. Abandon() fails all that has not completed.
  void Wake(Time at) { sender_.host().Wake(sender_, at); }
  void Abandon();
  void CheckResting() { checker_->CheckResting(); }

  // The set-up has nothing more to do for it.
  bool ready() const {
    return sender_.finished() || (sender_.connected() && receiver_.connected());
  }
  bool finished() const { return sender_.finished() && receiver_.finished(); }

  uint64_t count() const { return checker_->count(); }

  FlowOutcome Observe(Time origin);

 private:
  bool ClaimBuffers();
  void OnChange();

  uint32_t number_;
  const FlowSpec& spec_;
  std::unique_ptr<FlowChecker> checker_;
  Receiver receiver_;
  Sender sender_;
  Pace* pace_;

  // What the workload has been told.
  Workload& workload_;
  bool started_ = false;
  bool set_up_ = false;
  uint64_t claimed_bytes_ = 0;
  uint64_t delivered_ = 0;
  std::optional<uint32_t> send_trigger_;  // Until it is raised.
  std::optional<uint32_t> receive_trigger_;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_FLOW_H_
