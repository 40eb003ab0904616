#include "backends/os/pages.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdint>
#include <string>

namespace mprud::os {
namespace {

constexpr int kHugeShift = 21;
constexpr size_t kHugeBytes = size_t{1} << kHugeShift;

// A container's limit on huge pages shows only when they are touched, and then as SIGBUS. Kernels
// before 5.14 cannot be asked.
bool CanBeTouched(std::byte* mapping, size_t length) {
  return madvise(mapping, length, MADV_POPULATE_WRITE) == 0 || errno == EINVAL;
}

}  // namespace

void AskForHugePages(std::span<const std::byte> bytes) {
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t first = (start + kHugeBytes - 1) / kHugeBytes * kHugeBytes;
  const uintptr_t end = (start + bytes.size()) / kHugeBytes * kHugeBytes;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
}

void Pages::Unmap::operator()(std::byte* mapping) const { munmap(mapping, length); }

Pages::Mapping Pages::TryMap(size_t length, int flags) {
  void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
                       /*fd=*/-1, /*offset=*/0);
  return {mapping == MAP_FAILED ? nullptr : static_cast<std::byte*>(mapping), Unmap{length}};
}

Result<Pages> Pages::Map(size_t bytes) {
  const Error refusal{Code::kExhausted, "cannot allocate " + std::to_string(bytes) +
                                            " bytes of memory; ask for smaller or fewer buffers"};
  if (bytes > SIZE_MAX / 2) return refusal;
  Pages pages;
  const size_t length = (bytes + kHugeBytes - 1) / kHugeBytes * kHugeBytes;
  const bool is_large = bytes >= kHugeBytes;
  if (is_large) {
    Mapping reserved = TryMap(length, MAP_HUGETLB | kHugeShift << MAP_HUGE_SHIFT);
    if (reserved != nullptr && CanBeTouched(reserved.get(), length)) {
      pages.bytes_ = {reserved.get(), bytes};
      pages.mapping_ = std::move(reserved);
      return pages;
    }
  }
  // With room to start on a huge page's boundary.
  pages.mapping_ = TryMap(is_large ? length + kHugeBytes : bytes + 1, 0);
  std::byte* first = pages.mapping_.get();
  if (first == nullptr) return refusal;
  if (is_large) {
    first += -reinterpret_cast<uintptr_t>(first) % kHugeBytes;
    madvise(first, length, MADV_HUGEPAGE);
  }
  pages.bytes_ = {first, bytes};
  return pages;
}

}  // namespace mprud::os
