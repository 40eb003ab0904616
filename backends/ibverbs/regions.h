// Memory that is registered with every NIC of a device, under one key. With one NIC that key is
// the NIC's own; with several it is a row of a table that holds theirs.

#ifndef MPRUD_BACKENDS_IBVERBS_REGIONS_H_
#define MPRUD_BACKENDS_IBVERBS_REGIONS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backends/ibverbs/nic.h"
#include "core/base/result.h"
#include "core/verbs/device.h"

namespace mprud::ibverbs {

class Regions {
 public:
  explicit Regions(std::span<const std::shared_ptr<Nic>> nics) : nics_(nics) {}

  Result<std::unique_ptr<verbs::MemoryRegion>> Register(std::span<const std::byte> bytes,
                                                        verbs::Access access);

  // A key that names no region becomes one that the NIC will reject.
  uint32_t KeyOn(uint32_t nic, uint32_t key) const {
    if (nics_.size() == 1) return key;
    const size_t at = key * nics_.size() + nic;
    return at < keys_.size() ? keys_[at] : kNoKey;
  }

 private:
  class Region;

  static constexpr uint32_t kNoKey = UINT32_MAX;

  uint32_t AddRow(std::span<const uint32_t> keys);
  void RemoveRow(uint32_t row);

  std::span<const std::shared_ptr<Nic>> nics_;
  std::vector<uint32_t> keys_;
  std::vector<uint32_t> free_rows_;
};

}  // namespace mprud::ibverbs

#endif  // MPRUD_BACKENDS_IBVERBS_REGIONS_H_
