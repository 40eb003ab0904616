// The buffers between a GPU and NCCL's progress thread, with the protocols by which the GPU writes
// and reads them. One thread calls Progress(), and another may play the GPU.

#ifndef MPRUD_TESTS_SYSTEM_NCCL_FIFO_H_
#define MPRUD_TESTS_SYSTEM_NCCL_FIFO_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tools/nccl/net.h"

namespace mprud::nccl::driver {

struct Protocol {
  const char* name;
  size_t slot_bytes;
  size_t slots;

  // The GPU reads a line as soon as it shows the flag, which is the step's number plus one. A line
  // is so many 32-bit values and then the flag, which takes the rest. Zero: it waits for `test`.
  size_t line_bytes = 0;
  size_t values_in_line = 0;

  bool is_polled() const { return line_bytes > 0; }
  size_t BytesFor(size_t values) const;
  size_t ValuesInSlot() const;
};

// NCCL's defaults.
inline constexpr Protocol kSimple{"Simple", 1 << 20, 4};
inline constexpr Protocol kSendReceive{"SendReceive", 128 << 10, 8};
inline constexpr Protocol kLl{"LL", 64 << 10, 8, 8, 1};
inline constexpr Protocol kLl128{"LL128", 600 << 10, 8, 128, 30};

class Fifo {
 public:
  // Registers the buffers. `steps` messages will pass.
  Fifo(const Net& net, void* comm, const Protocol& protocol, int memory_kind, size_t steps,
       int tag = 0);
  ~Fifo();

  Fifo(const Fifo&) = delete;
  Fifo& operator=(const Fifo&) = delete;

  // Whether all messages have passed.
  bool ProgressSends();
  bool ProgressReceives(bool marks) { return ProgressGroup(std::array{this}, marks); }

  // Of ranks that share a comm. One request takes a step of each that has steps left.
  static bool ProgressGroup(std::span<Fifo* const> group, bool marks);

  // The GPU's side. After false, call again with the same values.
  bool TryPut(std::span<const uint32_t> values);
  bool TryGet(std::span<uint32_t> values);

 private:
  static constexpr size_t kMostSlots = 8;

  uint64_t* SlotOf(size_t step);
  Buffer BufferOf(size_t step, size_t bytes);
  bool TakeFlaggedLines(std::span<uint32_t> values);

  const Net& net_;
  void* comm_;
  Protocol protocol_;
  size_t steps_;
  int tag_;
  std::vector<uint64_t> memory_;
  void* registration_;

  std::array<void*, kMostSlots> requests_{};
  std::array<size_t, kMostSlots> sizes_{};
  size_t posted_ = 0;
  std::atomic<size_t> ended_ = 0;
  std::atomic<size_t> gpu_steps_ = 0;
  std::vector<uint32_t> awaited_lines_;  // Of the GPU's step.
};

}  // namespace mprud::nccl::driver

#endif  // MPRUD_TESTS_SYSTEM_NCCL_FIFO_H_
