// The receiving end of a flow: it accepts the flow's newest connection, and keeps receives posted
// on it, either `depth` ahead or each `receive_delay` after its message was posted. It exposes
// the memory that the flow writes and reads. With shared receives it posts none of its own.
//
// A new connection is accepted only once the old one has closed, so that the answer can say for
// good which messages were delivered.

#ifndef MPRUD_SIM_RUN_RECEIVER_H_
#define MPRUD_SIM_RUN_RECEIVER_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "sim/check/flow_checker.h"
#include "sim/nic/fifo.h"
#include "sim/run/flow_end.h"
#include "sim/run/host.h"
#include "sim/run/outcome.h"
#include "sim/run/view_keeper.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

class Receiver final : public FlowEnd {
 public:
  // `on_change` is called whenever it may have taken a message.
  Receiver(uint32_t flow, const FlowSpec& spec, Host& host, bool is_inside, FlowChecker& checker,
           std::function<void()> on_change);

  // The sender has posted a message on its connection number `attempt`. Only the simulator could
  // know this so soon, and it is used for nothing but `receive_delay` and the checker.
  void OnPosted(uint32_t attempt, uint64_t message);

  // Accepts no more connections. Unless told to close the open one, it leaves that to the sender.
  void Close(bool actively);
  // The same, at once and in the host's next turn.
  void Abandon();

  void OnProcessStart() override;
  void OnProcessEnd() override;
  void OnEvent(const Event& event) override;
  void Advance() override;
  bool Look() override;
  uint64_t Scan() override { return checker_.Scan(Role::kReceive); }
  void Inspect() override;

  Host& host() { return host_; }
  Transport& transport() { return transport_; }
  bool has_lost_a_connection() const { return has_lost_a_connection_; }
  bool connected() const { return connected_; }
  const TransportView& view() const { return keeper_.view(); }

  // A process that will never poll again is not waited for.
  bool finished() const { return !checker_.awaits_receives() || host_.paused_for_ever(); }

 private:
  struct Request {
    ConnectionId id;
    Greeting greeting;
  };

  void OnRequest(ConnectionId id);
  void OnReceived(Event event);
  void Accept();
  void ForgetConnection();
  void PostReceives();

  uint32_t flow_;
  const FlowSpec& spec_;
  Host& host_;
  Transport& transport_;
  FlowChecker& checker_;
  std::function<void()> on_change_;

  uint32_t newest_attempt_ = 0;
  bool closed_ = false;
  bool must_abort_ = false;
  ViewKeeper keeper_;

  const verbs::MemoryRegion* region_ = nullptr;
  std::optional<Request> waiting_;
  std::optional<ConnectionId> connection_;
  bool connected_ = false;
  bool has_lost_a_connection_ = false;
  bool receiving_ = false;  // The connection has shown no sign of ending.
  uint64_t next_ = 0;       // To post.
  Fifo<Time> due_;          // Of the delayed receives, from `next_` on.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_RECEIVER_H_
