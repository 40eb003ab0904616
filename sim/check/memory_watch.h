// Judges every access of one host's NIC to the users' buffers, and follows each byte from the
// buffer that it was read from to the one that it is written to.
//
// Memory outside the watched rooms is the transport's own. The NIC has already made sure that it
// is registered, so the transport may use it as it likes.

#ifndef MPRUD_SIM_CHECK_MEMORY_WATCH_H_
#define MPRUD_SIM_CHECK_MEMORY_WATCH_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "sim/check/buffer_ring.h"
#include "sim/check/findings.h"
#include "sim/nic/observer.h"

namespace mprud::sim {

class ReceivePool;
class SharedRegion;

class MemoryWatch final : public NicObserver {
 public:
  // Observes the NIC for as long as it lives.
  MemoryWatch(std::string host, ObservedNic& nic, Findings& findings);
  ~MemoryWatch() override;

  // The same for the links inside the host's server.
  void Observe(ObservedNic& nic);

  MemoryWatch(const MemoryWatch&) = delete;
  MemoryWatch& operator=(const MemoryWatch&) = delete;

  // The rooms must be consecutive, and stay for as long as the NIC moves datagrams.
  void Watch(std::span<Buffer> buffers);
  void Watch(SharedRegion& region) { shared_ = &region; }
  void Watch(ReceivePool& pool) { pool_ = &pool; }

  // Says what the NIC has read from the transport's own memory. May be empty.
  void set_label_own(std::function<Label(std::span<const std::byte>)> label) {
    label_own_ = std::move(label);
  }

  // Objects if the NIC could still touch a buffer that its owner is getting back.
  void CheckReleased(const Buffer& buffer);
  bool ReceivePointsInto(std::span<const std::byte> bytes) const;

  Label OnRead(std::span<const std::byte> bytes) override;
  void OnWrite(const NicWrite& write) override;
  void OnHollowCopy(std::span<const std::byte> destination) override;
  void OnViolation(const Violation& violation) override;

 private:
  // The buffer whose room holds `address`, or null.
  Buffer* Find(const std::byte* address) const;

  // For a write that lies within the buffer.
  void JudgeWrite(const NicWrite& write, Buffer& sink);

  std::string host_;
  std::vector<ObservedNic*> nics_;
  Findings& findings_;
  std::function<Label(std::span<const std::byte>)> label_own_;
  SharedRegion* shared_ = nullptr;
  ReceivePool* pool_ = nullptr;
  std::map<const std::byte*, std::span<Buffer>> rings_;  // By the end of the last room.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_MEMORY_WATCH_H_
