// Memory for an endpoint's own buffers that takes no address space until it is used. An endpoint
// sets aside 10 MB and most use little of it, which adds up over thousands of hosts.
//
// An allocation is a range of unused addresses. The NIC and the copier, which are always the first
// to reach such a buffer, map it block by block.

#ifndef MPRUD_SIM_NIC_LAZY_MEMORY_H_
#define MPRUD_SIM_NIC_LAZY_MEMORY_H_

#include <cstddef>
#include <memory_resource>
#include <span>
#include <vector>

namespace mprud::sim {

class LazyMemory final : public std::pmr::memory_resource {
 public:
  // Makes the bytes accessible if they are part of the allocation. It fails as `new` does.
  void Touch(std::span<const std::byte> bytes) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(bytes.data()) - begin_;
    if (offset < is_mapped_.size() * kBlockBytes && !bytes.empty()) Map(offset, bytes.size());
  }

 private:
  static constexpr size_t kBlockBytes = 128 << 10;

  // One allocation at a time.
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* address, size_t bytes, size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  void Map(size_t offset, size_t bytes);

  uintptr_t begin_ = 0;
  std::vector<bool> is_mapped_;  // By block.
};

}  // namespace mprud::sim

#endif  // MPRUD_SIM_NIC_LAZY_MEMORY_H_
