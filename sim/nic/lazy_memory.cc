#include "sim/nic/lazy_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cassert>
#include <new>
#include <utility>

namespace mprud::sim {
namespace {

// So many stay, or two queues that take turns would pass one block to and fro.
constexpr size_t kSpareBlocks = 2;

// A moved block stays a mapping of its own, and Linux allows a process 65,530 of those.
constexpr size_t kMostThatMove = 8192;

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
  assert(blocks_.empty());
  blocks_.resize(bytes / kBlockBytes + 1);
  Addresses& addresses = FreeAddresses();
  ++addresses.allocations;
  begin_ = std::exchange(addresses.next, addresses.next + blocks_.size() * kBlockBytes);
  return At(begin_);
}

void LazyMemory::do_deallocate(void* /*address*/, size_t /*bytes*/, size_t /*alignment*/) {
  for (const Block& block : blocks_) {
    if (block.is_mapped) munmap(AddressOf(block), kBlockBytes);
  }
  blocks_.clear();
  spare_.clear();
  Addresses& addresses = FreeAddresses();
  if (--addresses.allocations == 0) addresses.next = addresses.first;
}

std::span<LazyMemory::Block> LazyMemory::BlocksOf(std::span<const std::byte> bytes) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(bytes.data()) - begin_;
  if (offset >= blocks_.size() * kBlockBytes || bytes.empty()) return {};
  const size_t end = std::min((offset + bytes.size() - 1) / kBlockBytes + 1, blocks_.size());
  return std::span(blocks_).first(end).subspan(offset / kBlockBytes);
}

void* LazyMemory::AddressOf(const Block& block) const {
  return At(begin_ + (&block - blocks_.data()) * kBlockBytes);
}

void LazyMemory::Keep(std::span<const std::byte> bytes) {
  for (Block& block : BlocksOf(bytes)) {
    if (!std::exchange(block.is_kept, true)) Map(block);
  }
}

void LazyMemory::OnReceived(const std::byte* entry, std::span<const std::byte> bytes) {
  for (Block& block : BlocksOf(bytes)) {
    if (block.is_kept) continue;
    if (block.entries.empty()) Map(block);
    if (std::ranges::count(block.entries, entry) == 0) block.entries.push_back(entry);
  }
}

void LazyMemory::OnPosted(std::span<const std::byte> entry) {
  for (Block& block : BlocksOf(entry)) {
    if (block.is_kept || std::erase(block.entries, entry.data()) == 0) continue;
    if (block.entries.empty()) spare_.push_back(&block);
  }
}

void LazyMemory::Map(Block& block) {
  if (std::exchange(block.is_mapped, true)) {
    std::erase(spare_, &block);
    return;
  }
  void* place = nullptr;
  if (spare_.size() > kSpareBlocks && FreeAddresses().allocations <= kMostThatMove) {
    spare_.front()->is_mapped = false;
    place = mremap(AddressOf(*spare_.front()), kBlockBytes, kBlockBytes,
                   MREMAP_MAYMOVE | MREMAP_FIXED, AddressOf(block));
    spare_.erase(spare_.begin());
  } else {
    place = mmap(AddressOf(block), kBlockBytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  }
  if (place != MAP_FAILED) return;
  if (const std::new_handler handler = std::get_new_handler()) handler();
  throw std::bad_alloc();
}

}  // namespace mprud::sim
