// The queues of a device that is made of software, with a NIC's rules for depth, signalling and
// the error state. How a datagram travels is left to the device.

#ifndef MPRUD_BACKENDS_SOFT_QUEUES_H_
#define MPRUD_BACKENDS_SOFT_QUEUES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "backends/soft/descriptor_ring.h"
#include "backends/soft/key_table.h"
#include "core/base/result.h"
#include "core/verbs/device.h"

namespace mprud::soft {

inline constexpr uint32_t kMaxQueueDepth = 1 << 16;

// Calls `visit` with each stretch of memory that holds the receive's bytes from `offset` on, up
// to `length` of them. The receive is known to be long enough.
template <typename Visit>
void ForEachStretch(const verbs::ReceiveRequest& receive, size_t offset, size_t length,
                    const Visit& visit) {
  for (const verbs::ReceiveEntry* entry = receive.entries.data(); length > 0; ++entry) {
    if (offset >= entry->length) {
      offset -= entry->length;
      continue;
    }
    const size_t here = std::min(length, entry->length - offset);
    visit(std::span(entry->address + offset, here));
    length -= here;
    offset = 0;
  }
}

inline void Scatter(std::span<const std::byte> bytes, size_t offset,
                    const verbs::ReceiveRequest& receive) {
  const std::byte* next = bytes.data();
  ForEachStretch(receive, offset, bytes.size(), [&next](std::span<std::byte> stretch) {
    std::memcpy(stretch.data(), next, stretch.size());
    next += stretch.size();
  });
}

class CompletionQueue : public verbs::CompletionQueue {
 public:
  // `lost` counts the completions that find the queue full.
  CompletionQueue(uint32_t depth, uint64_t& lost) : ring_(depth), lost_count_(lost) {}

  size_t Poll(std::span<verbs::Completion> out) override;
  bool empty() const { return ring_.empty(); }

  // The place of the next completion. Filling it in place is cheaper than copying one there.
  verbs::Completion& Append() {
    if (ring_.room() > 0) return ring_.Append();
    ++lost_count_;
    return lost_;
  }

  // The same for several, of which Fill() says how many were made. There is always one place.
  std::span<verbs::Completion> places() {
    return ring_.room() > 0 ? ring_.places() : std::span(&lost_, 1);
  }
  void Fill(size_t count) {
    if (ring_.room() > 0) return ring_.Fill(count);
    lost_count_ += count;
  }

 protected:
  void Rewind() { ring_.Rewind(); }

 private:
  DescriptorRing<verbs::Completion> ring_;
  uint64_t& lost_count_;
  verbs::Completion lost_{};
};

Status Check(const verbs::QueuePairConfig& config, const verbs::DeviceInfo& info);
Status CheckPort(uint32_t port, const verbs::DeviceInfo& info);

class QueuePair : public verbs::QueuePair {
 public:
  // The completion queues of `config` must be of the class above.
  QueuePair(uint32_t number, const KeyTable& keys, const verbs::QueuePairConfig& config);

  uint32_t number() const final { return number_; }
  size_t PostReceives(std::span<const verbs::ReceiveRequest> requests) final;
  Status SetQKey(uint32_t q_key) final;
  Status Reset(uint32_t q_key) final;

  uint32_t q_key() const { return q_key_; }
  const KeyTable& keys() const { return keys_; }

  // A queue pair in error holds neither.
  const DescriptorRing<verbs::SendRequest>& sends() const { return sends_; }
  const DescriptorRing<verbs::ReceiveRequest>& receives() const { return receives_; }

  // Completes the oldest send.
  void FinishSend(verbs::CompletionStatus status) {
    const verbs::SendRequest& send = sends_.Pop();
    if (status != verbs::CompletionStatus::kOk) [[unlikely]] {
      Fail(send_completions_, send.id, status);
    } else if (send.signalled) {
      unsignalled_ = 0;
      send_completions_.Append() = {.id = send.id, .status = verbs::CompletionStatus::kOk};
    } else {
      ++unsignalled_;
    }
  }

  // The oldest sends have left, and none but the last of them is signalled.
  void FinishSends(size_t count) {
    sends_.Drop(count - 1);
    unsignalled_ += count - 1;
    FinishSend(verbs::CompletionStatus::kOk);
  }

  // The oldest receives have been filled, and their completions written to its places().
  void FinishReceives(size_t count) {
    receives_.Drop(count);
    receive_completions_.Fill(count);
  }

  // Takes the oldest receive for a datagram of `length` bytes with its GRH, and returns it to be
  // filled and completed. Null if it cannot hold that, and has failed.
  const verbs::ReceiveRequest* TakeReceive(uint32_t length) {
    const verbs::ReceiveRequest& receive = receives_.Pop();
    const int64_t room = keys_.CheckedLength(receive);
    if (length <= room) return &receive;
    Fail(receive_completions_, receive.id,
         room == KeyTable::kForbidden ? verbs::CompletionStatus::kProtection
                                      : verbs::CompletionStatus::kTooLong);
    return nullptr;
  }
  CompletionQueue& receive_completions() const { return receive_completions_; }

  // Enters the error state, for a request that has been completed as failed.
  void Break() {
    in_error_ = true;
    Flush();
  }

 protected:
  // As PostSends(), but carries nothing out.
  size_t QueueSends(std::span<const verbs::SendRequest> requests);
  void RewindSends() { sends_.Rewind(); }

 private:
  // Completes the request that failed, and enters the error state.
  void Fail(CompletionQueue& completions, uint64_t id, verbs::CompletionStatus status);
  void Flush();

  const KeyTable& keys_;
  CompletionQueue& send_completions_;
  CompletionQueue& receive_completions_;
  DescriptorRing<verbs::SendRequest> sends_;
  DescriptorRing<verbs::ReceiveRequest> receives_;
  size_t unsignalled_ = 0;  // Sent, but they keep their places until a later one completes.
  uint32_t number_;
  uint32_t q_key_;
  bool in_error_ = false;
};

}  // namespace mprud::soft

#endif  // MPRUD_BACKENDS_SOFT_QUEUES_H_
