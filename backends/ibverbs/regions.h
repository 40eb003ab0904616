// Memory that is registered with every NIC of a device, under one key. With one NIC that key is
// the NIC's own; with several it is a row of a table that holds theirs. Rows never move, so
// any thread may register or free a region while another looks up the keys of live ones.

#ifndef MPRUD_BACKENDS_IBVERBS_REGIONS_H_
#define MPRUD_BACKENDS_IBVERBS_REGIONS_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "backends/ibverbs/nic.h"
#include "backends/os/device.h"
#include "core/base/result.h"
#include "core/verbs/device.h"

namespace mprud::ibverbs {

class Regions {
 public:
  Regions(std::span<const std::shared_ptr<Nic>> nics, bool relaxed_ordering)
      : nics_(nics), relaxed_ordering_(relaxed_ordering) {}

  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access,
                                                        const os::GpuPages& pages = {0, -1});

  // Whether an entry lies between the lowest and the highest byte of GPUs that was ever registered.
  bool MayNameGpu(const verbs::SendRequest& request) const {
    const uintptr_t end = gpu_end_.load(std::memory_order_relaxed);
    if (end == 0) [[likely]] {
      return false;
    }
    return std::ranges::any_of(
        std::span(request.entries).first(request.entry_count), [&](const verbs::SendEntry& entry) {
          const auto address = reinterpret_cast<uintptr_t>(entry.address);
          return address >= gpu_begin_.load(std::memory_order_relaxed) && address < end;
        });
  }

  // A key that names no region becomes one that the NIC will reject.
  uint32_t KeyOn(uint32_t nic, uint32_t key) const {
    if (nics_.size() == 1) return key;
    if (key >= kMostRows || blocks_[key / kRowsInBlock].empty()) return kNoKey;
    return blocks_[key / kRowsInBlock][key % kRowsInBlock * nics_.size() + nic];
  }

 private:
  class Region;

  static constexpr uint32_t kNoKey = UINT32_MAX;
  static constexpr uint32_t kRowsInBlock = 4096;
  static constexpr uint32_t kMostRows = 256 * kRowsInBlock;

  std::span<uint32_t> Row(uint32_t row);
  std::optional<uint32_t> AddRow(std::span<const uint32_t> keys);
  void RemoveRow(uint32_t row);

  std::span<const std::shared_ptr<Nic>> nics_;
  bool relaxed_ordering_;
  std::array<std::vector<uint32_t>, kMostRows / kRowsInBlock> blocks_;
  std::mutex mutex_;
  std::atomic<uintptr_t> gpu_begin_ = UINTPTR_MAX;
  std::atomic<uintptr_t> gpu_end_ = 0;
  uint32_t rows_ = 0;
  std::vector<uint32_t> free_rows_;  // With room for all, since a destructor adds to it.
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_REGIONS_H_
