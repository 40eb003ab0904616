#include "sim/nic/lazy_memory.h"

#include <sys/mman.h>

#include <cassert>
#include <new>
#include <utility>

namespace mprud::sim {
namespace {

void* At(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The system hands out addresses downwards from the stack, and an eighth of the way down it has
// never come. All allocations of the process follow each other from there.
struct Addresses {
  uintptr_t first = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) / 8 * 7 >> 30 << 30;
  uintptr_t next = first;
  size_t allocations = 0;
};

Addresses& FreeAddresses() {
  static Addresses addresses;
  return addresses;
}

}  // namespace

void* LazyMemory::do_allocate(size_t bytes, size_t /*alignment*/) {
  assert(is_mapped_.empty());
  is_mapped_.resize(bytes / kBlockBytes + 1);
  Addresses& addresses = FreeAddresses();
  ++addresses.allocations;
  begin_ = std::exchange(addresses.next, addresses.next + is_mapped_.size() * kBlockBytes);
  return At(begin_);
}

void LazyMemory::do_deallocate(void* /*address*/, size_t /*bytes*/, size_t /*alignment*/) {
  for (size_t block = 0; block < is_mapped_.size(); ++block) {
    if (is_mapped_[block]) munmap(At(begin_ + block * kBlockBytes), kBlockBytes);
  }
  is_mapped_.clear();
  Addresses& addresses = FreeAddresses();
  if (--addresses.allocations == 0) addresses.next = addresses.first;
}

void LazyMemory::Map(size_t offset, size_t bytes) {
  for (size_t block = offset / kBlockBytes; block * kBlockBytes < offset + bytes; ++block) {
    if (is_mapped_[block]) continue;
    if (mmap(At(begin_ + block * kBlockBytes), kBlockBytes, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED) {
      if (const std::new_handler handler = std::get_new_handler()) handler();
      throw std::bad_alloc();
    }
    is_mapped_[block] = true;
  }
}

}  // namespace mprud::sim
