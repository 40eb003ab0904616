#include "sim/check/poisoned_memory.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <vector>

#include "sim/measure/content.h"
#include "sim/nic/hollow.h"

namespace mprud::sim {
namespace {

// Linux allows a process 65,530 mappings by default.
constexpr uint64_t kMappings = 16'384;
constexpr uint64_t kMaxFileBytes = uint64_t{256} << 20;
constexpr uint64_t kLeastForHugePages = uint64_t{32} << 20;

uint64_t PageBytes() { return static_cast<uint64_t>(getpagesize()); }

bool WritePoison(int file, uint64_t bytes) {
  const std::vector<std::byte> page(PageBytes(), kPoison);
  for (uint64_t done = 0; done < bytes; done += page.size()) {
    if (write(file, page.data(), page.size()) != std::ssize(page)) return false;
  }
  return true;
}

// From the heap, where the next run of this process finds it again.
void* AllocateSolid(uint64_t bytes) {
  void* place = std::aligned_alloc(PageBytes(), bytes);
  if (place != nullptr && bytes >= kLeastForHugePages) madvise(place, bytes, MADV_HUGEPAGE);
  return place;
}

void* ReserveAddresses(uint64_t bytes) {
  void* place = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return place != MAP_FAILED ? place : nullptr;
}

std::span<std::byte> WholePages(std::span<std::byte> bytes) {
  const auto address = reinterpret_cast<uintptr_t>(bytes.data());
  const size_t head = std::min<size_t>(-address % PageBytes(), bytes.size());
  return bytes.subspan(head, (bytes.size() - head) / PageBytes() * PageBytes());
}

Error Refused(uint64_t bytes) {
  return {Code::kExhausted,
          fmt::format("the system refused {} bytes of address space for the buffers of the "
                      "workload ({}); lower size, depth or the number of flows",
                      bytes, std::generic_category().message(errno))};
}

}  // namespace

void FillWithPoison(std::span<std::byte> bytes) {
  if (IsHollow(bytes)) return;
  std::memset(bytes.data(), std::to_integer<int>(kPoison), bytes.size());
}

bool IsPoison(std::span<const std::byte> bytes) {
  return bytes.empty() || IsHollow(bytes) ||
         (bytes[0] == kPoison &&
          std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

uint64_t PoisonedMemory::InPages(uint64_t bytes) {
  return (bytes + PageBytes() - 1) / PageBytes() * PageBytes();
}

Result<std::unique_ptr<PoisonedMemory>> PoisonedMemory::Create(uint64_t bytes, Backing backing) {
  bytes = InPages(std::max<uint64_t>(bytes, 1));
  void* place = reinterpret_cast<void*>(kFirstHollowAddress);  // NOLINT(performance-no-int-to-ptr)
  if (backing == Backing::kSolid) place = AllocateSolid(bytes);
  if (backing == Backing::kSparse) place = ReserveAddresses(bytes);
  if (place == nullptr) return Refused(bytes);
  std::unique_ptr<PoisonedMemory> memory(
      new PoisonedMemory({static_cast<std::byte*>(place), bytes}, backing));
  if (backing == Backing::kSparse && !memory->MapPoison()) return Refused(bytes);
  return memory;
}

PoisonedMemory::~PoisonedMemory() {
  if (backing_ == Backing::kSolid) {
    std::free(all_.data());  // NOLINT(*-no-malloc)
  } else if (backing_ == Backing::kSparse) {
    munmap(all_.data(), all_.size());
  }
}

bool PoisonedMemory::MapPoison() {
  // The file is a 256th of a small memory, so that making it and mapping it both cost little.
  const uint64_t usual = std::min<uint64_t>(all_.size() / 256 + 1, uint64_t{1} << 20);
  const uint64_t tile = InPages(std::clamp(all_.size() / kMappings, usual, kMaxFileBytes));
  const int file = memfd_create("poison", MFD_CLOEXEC);
  if (file < 0) return false;
  bool mapped = WritePoison(file, tile);
  for (uint64_t offset = 0; mapped && offset < all_.size(); offset += tile) {
    mapped = mmap(&all_[offset], std::min(tile, all_.size() - offset), PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) != MAP_FAILED;
  }
  close(file);
  return mapped;
}

std::span<std::byte> PoisonedMemory::Take(uint64_t bytes) {
  if (InPages(bytes) > left_.size()) return {};
  const std::span<std::byte> taken = left_.first(InPages(bytes));
  left_ = left_.subspan(taken.size());
  if (backing_ == Backing::kSolid) FillWithPoison(taken);
  return taken;
}

void PoisonedMemory::Prepare(std::span<std::byte> bytes) const {
  const std::span<std::byte> pages = WholePages(bytes);
  if (backing_ != Backing::kSparse || pages.empty()) return;
  madvise(pages.data(), pages.size(), MADV_POPULATE_WRITE);  // Spares a fault for each.
}

void PoisonedMemory::Restore(std::span<std::byte> bytes) const {
  const std::span<std::byte> pages = WholePages(bytes);
  if (backing_ != Backing::kSparse || pages.empty() ||
      madvise(pages.data(), pages.size(), MADV_DONTNEED) != 0) {
    return FillWithPoison(bytes);
  }
  FillWithPoison({bytes.begin(), pages.begin()});
  FillWithPoison({pages.end(), bytes.end()});
}

}  // namespace mprud::sim
