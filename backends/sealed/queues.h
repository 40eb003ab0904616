// The objects of a sealed device, each in front of one of the device below.
//
// A send is encrypted into a buffer of its queue pair as it is posted, with a new counter even if
// it is a repair. A receive is decrypted where it has landed, as its completion is polled.

#ifndef MPRUD_BACKENDS_SEALED_QUEUES_H_
#define MPRUD_BACKENDS_SEALED_QUEUES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "backends/sealed/keyring.h"
#include "backends/sealed/options.h"
#include "backends/sealed/slots.h"
#include "core/verbs/device.h"

namespace mprud::sealed {

struct AddressHandle final : verbs::AddressHandle {
  AddressHandle(std::unique_ptr<verbs::AddressHandle> made, const verbs::Route& of_route)
      : below(std::move(made)), route(of_route) {}
  AddressHandle(const AddressHandle&) = delete;
  AddressHandle& operator=(const AddressHandle&) = delete;
  ~AddressHandle() override;

  void Bind(const std::shared_ptr<Session>& owner);

  std::unique_ptr<verbs::AddressHandle> below;
  std::shared_ptr<Session> session;
  verbs::Route route;
};

// What all queues of a device share.
struct Common {
  verbs::Device& below;
  Keyring& keyring;
  Observer* observer;
  uint64_t blank;  // A secret that lies in place of a seal's header until a datagram has landed.
  std::vector<QueuePair*> senders;  // Null for one that is gone.
};

class CompletionQueue final : public verbs::CompletionQueue {
 public:
  CompletionQueue(Common& common, std::unique_ptr<verbs::CompletionQueue> below, uint32_t depth)
      : common_(common), below_(std::move(below)), depth_(depth) {}

  size_t Poll(std::span<verbs::Completion> out) override;

  verbs::CompletionQueue* below() const { return below_.get(); }
  Status OpenSlots() { return slots_.Open(common_.below, depth_); }
  Slots& slots() { return slots_; }

 private:
  // False for one from before a reset, whose memory is no longer ours to touch.
  bool Translate(verbs::Completion& completion);

  Common& common_;
  Slots slots_;
  std::unique_ptr<verbs::CompletionQueue> below_;
  uint32_t depth_;
};

class QueuePair final : public verbs::QueuePair {
 public:
  static Result<std::unique_ptr<verbs::QueuePair>> Create(Common& common,
                                                          const verbs::QueuePairConfig& config);

  QueuePair(Common& common, const verbs::QueuePairConfig& config);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;
  ~QueuePair() override;

  uint32_t number() const override { return below_->number(); }
  size_t PostSends(std::span<const verbs::SendRequest> requests) override;
  size_t PostReceives(std::span<const verbs::ReceiveRequest> requests) override;
  Status SetQKey(uint32_t q_key) override;
  Status Reset(uint32_t q_key) override;

  void Lend(const std::shared_ptr<Session>& session);

  // As CompletionQueue::Translate().
  bool OnSent(verbs::Completion& completion);
  void OnReceived(uint32_t index, verbs::Completion& completion);

 private:
  struct Sent {
    uint64_t id;  // The core's.
    std::byte* buffer;
  };

  Status OpenBuffers();
  bool Seal(const verbs::SendRequest& clear, verbs::SendRequest& sealed);
  bool TakeSlot(const verbs::ReceiveRequest& wanted, verbs::ReceiveRequest& posted);
  void Unlink(uint32_t index);
  void OpenShared(const Arrival& arrival, const Slots::Slot& slot, verbs::Completion& completion);
  bool HasLanded(uint32_t index);
  void Wipe(std::byte* payload, size_t length) const;
  void FreeBuffersUpTo(uint64_t end);
  bool is_lane() const { return q_key_ != wire::kSharedQKey; }

  Common& common_;
  uint32_t q_key_;
  uint32_t mtu_;  // Of the device below.

  uint64_t sender_ = 0;     // Its place among the senders.
  std::vector<Sent> sent_;  // A ring.
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  std::unique_ptr<std::byte[]> buffers_;  // NOLINT(*-avoid-c-arrays): untouched until used.
  std::vector<std::byte*> free_buffers_;
  std::unique_ptr<verbs::MemoryRegion> region_;

  Slots& slots_;
  uint32_t oldest_ = Slots::kNone;
  uint32_t newest_ = Slots::kNone;
  std::shared_ptr<Session> borrower_;
  uint64_t least_counter_ = 0;  // What was sealed before the lease cannot be meant for it.
  uint32_t lane_number_ = 0;

  std::unique_ptr<verbs::QueuePair> below_;
};

}  // namespace mprud::sealed

#endif  // MPRUD_BACKENDS_SEALED_QUEUES_H_
