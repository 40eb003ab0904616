// The buffers of a host's shared receives. Which message one is for shows only when it completes.
//
// So the NIC's writes into it are noted, and at its completion they and its bytes are moved to the
// buffer that the message's flow would have posted. From there on it is checked as any other.

#ifndef MPRUD_SIM_CHECK_RECEIVE_POOL_H_
#define MPRUD_SIM_CHECK_RECEIVE_POOL_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "sim/check/findings.h"
#include "sim/check/memory_watch.h"
#include "sim/nic/observer.h"

namespace mprud::sim {

class ReceivePool {
 public:
  static uint64_t BytesNeeded(uint32_t count, uint64_t buffer_bytes);

  // `memory` comes full of kPoison.
  ReceivePool(uint32_t count, uint64_t buffer_bytes, std::span<std::byte> memory,
              MemoryWatch& watch, Findings& findings);

  ReceivePool(const ReceivePool&) = delete;
  ReceivePool& operator=(const ReceivePool&) = delete;

  std::span<std::byte> memory() const { return memory_; }
  size_t size() const { return writes_.size(); }
  std::span<std::byte> BufferAt(size_t index) const;

  // Whether the write lies in the pool.
  bool Note(const NicWrite& write);

  // That receive has completed, for a message that may touch `sink`. The buffer is then as new.
  void Move(size_t index, std::span<std::byte> sink);

  // The process is gone, and nobody knows what its receives were for.
  void Clear();

 private:
  size_t stride() const;

  uint64_t buffer_bytes_;
  std::span<std::byte> memory_;
  MemoryWatch& watch_;
  Findings& findings_;
  std::vector<std::vector<NicWrite>> writes_;  // By buffer.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_CHECK_RECEIVE_POOL_H_
