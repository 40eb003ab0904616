// A UD queue pair of the simulated NIC.
//
// It is among its port's senders exactly while it has a send to transmit, and in error it holds
// no request. An unsignalled send that has been transmitted never completes, not even as flushed.

#ifndef MPRUD_SIM_NIC_QUEUE_PAIR_H_
#define MPRUD_SIM_NIC_QUEUE_PAIR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/base/result.h"
#include "core/base/units.h"
#include "core/verbs/device.h"
#include "sim/nic/completion_queue.h"
#include "sim/nic/config.h"
#include "sim/nic/datagram.h"
#include "sim/nic/fifo.h"
#include "sim/nic/nic_state.h"
#include "sim/nic/posted_entries.h"

namespace mprud::sim {

// Fails, and reports a violation, if the top bit is set.
Status CheckQKey(NicState& nic, uint32_t q_key);

class SimQueuePair final : public verbs::QueuePair, private SimPoster::Account {
 public:
  // `config` must have been checked.
  SimQueuePair(NicState& nic, const verbs::QueuePairConfig& config,
               std::shared_ptr<CompletionRing> send_completions,
               std::shared_ptr<CompletionRing> receive_completions);
  ~SimQueuePair() override;

  uint32_t number() const override { return number_; }
  size_t PostSends(std::span<const verbs::SendRequest> requests) override;
  size_t PostReceives(std::span<const verbs::ReceiveRequest> requests) override;
  Status SetQKey(uint32_t q_key) override;
  Status Reset(uint32_t q_key) override;

  uint32_t port() const { return port_; }

  // When the oldest send takes effect. There must be one.
  Time send_due() const { return sends_[0].due; }

  // Takes the turn of a queue pair that has just been popped from its port's senders, and joins
  // them again if it has more. Returns false if no datagram came of it.
  bool Transmit(Datagram& out);

  Arrival Receive(const Datagram& datagram);

 private:
  struct PostedSend {
    uint64_t id = 0;
    Time due = kNever;
    std::shared_ptr<const verbs::Route> route;
    uint32_t remote_queue_pair = 0;
    uint32_t remote_q_key = 0;
    uint32_t immediate = 0;
    bool signalled = false;
    GatherList entries;
  };

  struct PostedReceive {
    uint64_t id = 0;
    Time due = kNever;
    ScatterList entries;
  };

  void OnPosted(SimPoster::Kind kind, size_t requests, Time due) override;
  bool PostSend(const verbs::SendRequest& request);
  bool PostReceive(const verbs::ReceiveRequest& request);
  bool Refuse(const std::string& problem);
  verbs::CompletionStatus Judge(const PostedSend& send) const;
  Fifo<SimQueuePair*>& senders() { return nic_->ports[port_].senders[priority_]; }
  void FallIntoError();

  // Removes every request, with a kFlushed completion for each if the queue pair is in error.
  void Drain();

  NicState* nic_;
  uint32_t number_;
  uint32_t port_;
  uint32_t q_key_;
  uint32_t send_depth_;
  uint32_t receive_depth_;
  std::shared_ptr<CompletionRing> send_completions_;
  std::shared_ptr<CompletionRing> receive_completions_;

  Fifo<PostedSend> sends_;
  Fifo<PostedReceive> receives_;
  size_t unposted_sends_ = 0;  // The newest, which wait for the driver's call.
  size_t unposted_receives_ = 0;
  uint32_t unretired_sends_ = 0;  // Transmitted unsignalled, since the last send completion.
  uint32_t sequence_ = 0;
  uint8_t priority_ = 0;  // Of the route of its first send since it was last idle.
  bool in_error_ = false;
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_QUEUE_PAIR_H_
