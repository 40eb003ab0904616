// The end of a flow that sends, writes or reads: it opens the connection, and keeps `depth`
// messages posted on it.
//
// How far the flow has come outlives the process, as if on disk. After a failed connection the
// rest goes on a new one if the peer was restarted, and fails otherwise. A refusal, or
// what is cancelled behind one, does not keep it from posting the rest.

#ifndef MPRUD_SIM_RUN_SENDER_H_
#define MPRUD_SIM_RUN_SENDER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "sim/check/flow_checker.h"
#include "sim/run/flow_end.h"
#include "sim/run/host.h"
#include "sim/run/outcome.h"
#include "sim/run/receiver.h"
#include "sim/run/view_keeper.h"
#include "sim/scenario/scenario.h"

namespace mprud::sim {

class Sender final : public FlowEnd {
 public:
  // `may_post` is asked before it posts each message. `on_change` is called whenever it may have
  // connected or finished.
  Sender(uint32_t flow, const FlowSpec& spec, Host& host, bool is_inside, Receiver& receiver,
         FlowChecker& checker, std::function<bool(uint64_t)> may_post,
         std::function<void()> on_change);

  // Until this call it does not connect.
  void Admit();

  // Until `start` it only connects.
  void Start(Time start);

  // Either host has lost or gained its process.
  void OnRestart();

  // Closes the connection, and opens no other.
  void Close();

  // Fails the rest of the flow, and aborts the connection in the host's next turn.
  void Abandon();

  void OnProcessStart() override;
  void OnProcessEnd() override;
  void OnEvent(const Event& event) override;
  void Advance() override;
  uint64_t Scan() override { return checker_.Scan(Role::kSend); }
  void Inspect() override;

  bool connected() const { return sending_; }
  bool finished() const {
    return (next_ == checker_.count() && checker_.open(Role::kSend) == 0) ||
           (is_abandoned_ && host_.paused_for_ever());
  }
  Host& host() { return host_; }
  uint32_t connections() const { return attempts_; }
  Code first_error() const { return first_error_; }
  const TransportView& view() const { return keeper_.view(); }

 private:
  void Connect();
  void OnConnected();
  void OnCompleted(const Event& event);
  void OnClosed();
  void FailRest();
  void PostSends();
  Status PostNext(std::span<std::byte> bytes, uint64_t offset);

  uint32_t flow_;
  const FlowSpec& spec_;
  Host& host_;
  Transport& transport_;
  Receiver& receiver_;
  FlowChecker& checker_;
  std::function<bool(uint64_t)> may_post_;
  std::function<void()> on_change_;
  Time start_ = kNever;

  uint64_t next_ = 0;  // To post.
  uint32_t attempts_ = 0;
  bool admitted_ = false;
  bool closed_ = false;
  bool is_abandoned_ = false;
  bool must_abort_ = false;
  Code first_error_ = Code::kOk;
  ViewKeeper keeper_;

  const verbs::MemoryRegion* region_ = nullptr;
  std::optional<ConnectionId> connection_;
  uint32_t peer_life_ = 0;  // That the connection was made to.
  bool sending_ = false;    // The connection is made, and has shown no sign of failing.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_RUN_SENDER_H_
