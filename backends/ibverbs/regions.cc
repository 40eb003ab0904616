#include "backends/ibverbs/regions.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <utility>

#include "backends/os/pages.h"

namespace mprud::ibverbs {
namespace {

// With relaxed ordering a completion still shows that its datagram has landed. A driver that lacks
// the flag should ignore it, but may refuse it.
template <typename Call>
ibv_mr* PinBy(const Call& call, unsigned flags, bool relaxed) {
  if (relaxed) {
    ibv_mr* region = call(flags | IBV_ACCESS_RELAXED_ORDERING);
    if (region != nullptr || (errno != EOPNOTSUPP && errno != EINVAL)) return region;
  }
  return call(flags);
}

// With a kernel module for peer memory, the ordinary call takes a GPU's addresses too.
ibv_mr* Pin(const Nic& nic, std::span<const std::byte> bytes, int dma_buf, unsigned flags,
            bool relaxed) {
  const auto by_dma_buf = [&](unsigned access) {
    const auto address = reinterpret_cast<uintptr_t>(bytes.data());
    return ibv_reg_dmabuf_mr(nic.domain.get(), address % getpagesize(), bytes.size(), address,
                             dma_buf, static_cast<int>(access));
  };
  const auto by_address = [&](unsigned access) {
    return ibv_reg_mr(nic.domain.get(), const_cast<std::byte*>(bytes.data()), bytes.size(), access);
  };
  ibv_mr* region = dma_buf >= 0 ? PinBy(by_dma_buf, flags, relaxed) : nullptr;
  return region != nullptr ? region : PinBy(by_address, flags, relaxed);
}

Error Unreached(const Nic& nic, int error) {
  return {Code::kDeviceFailure, nic.name + " takes it neither as a dma-buf nor as peer memory (" +
                                    ErrnoText(error) +
                                    "); use NVIDIA's open kernel module, or load nvidia-peermem"};
}

Error Unregistered(const Nic& nic, size_t nics, size_t bytes, int error) {
  const std::string message = nic.name + " could not register " + std::to_string(bytes) +
                              " bytes (" + ErrnoText(error) + "); ";
  if (error == EFAULT) {
    return {Code::kInvalidArgument,
            message + "the memory is not mapped with that access; check the buffer"};
  }
  const std::string times = error == ENOMEM && nics > 1 ? "memory is pinned once for each of the " +
                                                              std::to_string(nics) + " NICs; "
                                                        : "";
  return {Code::kDeviceFailure, message + times + AdviseOn(error)};
}

}  // namespace

class Regions::Region final : public verbs::MemoryRegion {
 public:
  Region(Regions& regions, std::span<const std::byte> bytes, uint32_t key, verbs::Space space,
         std::vector<Owned<ibv_mr>> parts)
      : MemoryRegion(bytes, key, space), regions_(regions), parts_(std::move(parts)) {}
  ~Region() override { regions_.RemoveRow(key()); }

 private:
  Regions& regions_;
  std::vector<Owned<ibv_mr>> parts_;
};

Result<std::unique_ptr<verbs::MemoryRegion>> Regions::Register(std::span<const std::byte> bytes,
                                                               verbs::Access access,
                                                               const os::GpuPages& pages) {
  // Pinning faults the pages in, so this must come first. Huge pages spare the NIC's address cache.
  if (pages.space == 0) os::AskForHugePages(bytes);
  const unsigned flags = access == verbs::Access::kWritable ? IBV_ACCESS_LOCAL_WRITE : 0;
  std::vector<Owned<ibv_mr>> parts;
  std::vector<uint32_t> keys(nics_.size(), kNoKey);
  for (const std::shared_ptr<Nic>& nic : nics_) {
    if (nic->dead || bytes.empty()) continue;
    // Some drivers leave the limit at zero.
    if (nic->limits.max_mr_size != 0 && bytes.size() > nic->limits.max_mr_size) {
      return Error{Code::kInvalidArgument, nic->name + " cannot register " +
                                               std::to_string(bytes.size()) +
                                               " bytes as one region; use regions of up to " +
                                               std::to_string(nic->limits.max_mr_size)};
    }
    Owned<ibv_mr> part(Pin(*nic, bytes, pages.dma_buf, flags, relaxed_ordering_));
    if (part == nullptr && pages.space != 0) return Unreached(*nic, errno);
    if (part == nullptr) return Unregistered(*nic, nics_.size(), bytes.size(), errno);
    keys[nic->index] = part->lkey;
    parts.push_back(std::move(part));
  }
  const std::optional<uint32_t> key = AddRow(keys);
  if (!key) {
    return Error{Code::kExhausted, "all " + std::to_string(kMostRows) +
                                       " memory regions are in use; register fewer, larger ones"};
  }
  if (pages.space != 0) {
    const std::lock_guard lock(mutex_);
    const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
    gpu_begin_ = std::min(gpu_begin_.load(), begin);
    gpu_end_ = std::max(gpu_end_.load(), begin + bytes.size());
  }
  return {std::make_unique<Region>(*this, bytes, *key, pages.space, std::move(parts))};
}

std::span<uint32_t> Regions::Row(uint32_t row) {
  return std::span(blocks_[row / kRowsInBlock])
      .subspan(row % kRowsInBlock * nics_.size(), nics_.size());
}

std::optional<uint32_t> Regions::AddRow(std::span<const uint32_t> keys) {
  if (nics_.size() == 1) return keys.front();
  const std::lock_guard lock(mutex_);
  if (free_rows_.empty()) {
    if (rows_ == kMostRows) return std::nullopt;
    if (rows_ % kRowsInBlock == 0) {
      free_rows_.reserve(rows_ + kRowsInBlock);
      blocks_[rows_ / kRowsInBlock].assign(kRowsInBlock * nics_.size(), kNoKey);
    }
    free_rows_.push_back(rows_++);
  }
  const uint32_t row = free_rows_.back();
  free_rows_.pop_back();
  std::ranges::copy(keys, Row(row).begin());
  return row;
}

void Regions::RemoveRow(uint32_t row) {
  if (nics_.size() == 1) return;
  const std::lock_guard lock(mutex_);
  std::ranges::fill(Row(row), kNoKey);
  free_rows_.push_back(row);
}

}  // namespace mprud::ibverbs
