// A UD queue pair that behaves alike on every NIC.
//
// Drivers differ over what an error flushes and what a reset erases, so it logs each request, and
// the NIC sees only the request's number. After an error it stops the NIC's queue pair and flushes
// the log itself. A send with no way to its place is only logged, and completes in its turn; so is
// one that is too long for the link.

#ifndef MPRUD_BACKENDS_IBVERBS_QUEUE_PAIR_H_
#define MPRUD_BACKENDS_IBVERBS_QUEUE_PAIR_H_

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "backends/ibverbs/completion_queue.h"
#include "backends/ibverbs/handle_cache.h"
#include "backends/ibverbs/log.h"
#include "backends/ibverbs/owned.h"
#include "backends/ibverbs/ports.h"
#include "backends/ibverbs/regions.h"
#include "core/base/result.h"
#include "core/verbs/device.h"

namespace mprud::ibverbs {

class QueuePair final : public verbs::QueuePair {
 public:
  // The parts of its device that it works with.
  struct Context {
    const Port& port;
    Queues& queues;
    const Regions& regions;
    HandleCache& handles;
  };

  QueuePair(const Context& context, const verbs::QueuePairConfig& config);
  ~QueuePair() override;

  // Slow. Makes the NIC's queue pair.
  Status Open(uint32_t q_key);

  uint32_t number() const override { return number_; }
  size_t PostSends(std::span<const verbs::SendRequest> requests) override;
  size_t PostReceives(std::span<const verbs::ReceiveRequest> requests) override;
  Status SetQKey(uint32_t q_key) override;
  Status Reset(uint32_t q_key) override;

  static size_t IndexOf(const ibv_wc& completion) { return completion.wr_id >> kIndexShift; }
  void OnCompletion(const ibv_wc& completion);

  // Slow. For an asynchronous error, which may be from before the last Reset().
  void OnErrorEvent();

  void OnNicDead(const Nic& nic);
  void FailIfRefused();
  void StopIfFailed();

 private:
  enum class State : uint8_t {
    kReady,
    kFailed,   // The NIC's queue pair has met an error, and may still be completing requests.
    kStopped,  // It has been stopped, and every request is flushed at once.
  };

  struct Send {
    uint64_t id;
    NicHandle* handle;  // Null if the NIC was never given the send.
    bool signalled;
  };

  // The NIC's id of a request: the queue pair's index, this bit, and the number in the log.
  static constexpr uint64_t kSendBit = uint64_t{1} << 32;
  static constexpr int kIndexShift = 33;

  bool in_hardware() const { return state_ != State::kStopped && !nic_.dead; }

  size_t PostSendChain(std::span<const verbs::SendRequest> requests);
  size_t PostReceiveChain(std::span<const verbs::ReceiveRequest> requests);
  NicHandle* HandleOf(const verbs::SendRequest& request);
  void OnSendCompletion(uint32_t number, verbs::CompletionStatus status);
  void FinishSend(verbs::CompletionStatus status);
  void FinishLostSends();
  void FlushAll();

  void MarkFailed();
  void Drain();
  void Halt();
  void Discard();
  Status Start(uint32_t q_key);

  Context context_;
  Nic& nic_;
  CompletionQueue& send_completions_;
  CompletionQueue& receive_completions_;
  uint32_t send_depth_;
  uint32_t receive_depth_;
  CompletionQueue::Part& send_part_;
  CompletionQueue::Part& receive_part_;
  Owned<ibv_qp> queue_pair_;
  uint64_t id_ = 0;
  uint32_t number_ = 0;
  uint32_t inline_bytes_ = 0;
  State state_ = State::kReady;
  bool halting_ = false;
  Poster::Account handed_;
  Log<Send> sends_;
  uint32_t unsignalled_ = 0;  // Finished, but holding their places until a later send completes.
  Log<uint64_t> receives_;
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_QUEUE_PAIR_H_
