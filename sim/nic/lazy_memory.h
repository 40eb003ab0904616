// Memory for an endpoint's own buffers that takes no address space until it is used. An endpoint
// sets aside 10 MB and most use little of it at a time, which adds up over thousands of hosts.
//
// An allocation is a range of unused addresses. The NIC and the copier, which are always the first
// to reach such a buffer, map it block by block. Nobody reads a buffer that has been posted again,
// so a block of such buffers gives its pages to the next block that needs some.

#ifndef MPRUD_SIM_NIC_LAZY_MEMORY_H_
#define MPRUD_SIM_NIC_LAZY_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <vector>

namespace mprud::sim {

class LazyMemory final : public std::pmr::memory_resource {
 public:
  // Each passes over bytes that are no part of the allocation, and fails as `new` does.

  // Makes the bytes accessible for good.
  void Keep(std::span<const std::byte> bytes);
  // Makes `bytes` of that entry of a receive accessible, until the entry is posted again.
  void OnReceived(const std::byte* entry, std::span<const std::byte> bytes);
  void OnPosted(std::span<const std::byte> entry);

 private:
  static constexpr size_t kBlockBytes = 64 << 10;

  struct Block {
    bool is_mapped = false;
    bool is_kept = false;
    std::vector<const std::byte*> entries;  // That hold bytes here.
  };

  // One allocation at a time.
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* address, size_t bytes, size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::span<Block> BlocksOf(std::span<const std::byte> bytes);
  void* AddressOf(const Block& block) const;
  void Map(Block& block);

  uintptr_t begin_ = 0;
  std::vector<Block> blocks_;
  std::vector<Block*> spare_;  // Mapped, and holding nothing. The oldest is first.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_LAZY_MEMORY_H_
