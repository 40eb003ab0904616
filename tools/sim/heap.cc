// The heap of mprud-sim, which has one thread.
//
// A large run visits the state of all its hosts in turn, and so spends its time waiting for memory,
// much of it for the page tables. Small objects therefore lie side by side on huge pages. Large
// ones are left to malloc: most are an endpoint's pools, which cost nothing until they are touched.

#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

// The sanitizers need their own allocator.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace mprud::sim {
namespace {

class Heap {
 public:
  void* Allocate(size_t bytes) {
    const size_t units = bytes / sizeof(Header) + 2;  // Rounded up, and one for the header.
    if (units > kMostUnits) return AllocateLarge(units);
    // Blocks are used again only at the same size, so sizes go up by about a hundredth.
    const size_t step = std::bit_ceil(units / 128 + 1);
    const size_t size = (units + step - 1) & ~(step - 1);
    Header* block = free_[size];
    if (block == nullptr) return Carve(size) + 1;
    free_[size] = block->next;
    return block + 1;
  }

  void Free(void* memory) {
    if (memory == nullptr) return;
    Header* block = static_cast<Header*>(memory) - 1;
    if (block->units > kMostUnits) return std::free(block);  // NOLINT(*-no-malloc)
    block->next = std::exchange(free_[block->units], block);
  }

 private:
  struct alignas(__STDCPP_DEFAULT_NEW_ALIGNMENT__) Header {
    size_t units;  // Of the whole block, each the size of this header.
    Header* next;  // While it is free.
  };

  static constexpr size_t kMostUnits = (size_t{64} << 10) / sizeof(Header);
  static constexpr size_t kSlabBytes = size_t{32} << 20;

  static void* AllocateLarge(size_t units) {
    if (units > SIZE_MAX / sizeof(Header)) throw std::bad_alloc();
    void* block = std::malloc(units * sizeof(Header));  // NOLINT(*-no-malloc)
    if (block == nullptr) throw std::bad_alloc();
    return new (block) Header{.units = units} + 1;
  }

  Header* Carve(size_t units) {
    if (units > units_left_) {
      void* slab =
          mmap(nullptr, kSlabBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (slab == MAP_FAILED) throw std::bad_alloc();
      madvise(slab, kSlabBytes, MADV_HUGEPAGE);
      next_ = static_cast<Header*>(slab);
      units_left_ = kSlabBytes / sizeof(Header);
    }
    units_left_ -= units;
    return new (std::exchange(next_, next_ + units)) Header{.units = units};
  }

  std::array<Header*, kMostUnits + 1> free_{};  // By size.
  Header* next_ = nullptr;
  size_t units_left_ = 0;
};

constinit Heap heap;

}  // namespace
}  // namespace mprud::sim

void* operator new(size_t bytes) { return mprud::sim::heap.Allocate(bytes); }
void operator delete(void* memory) noexcept { mprud::sim::heap.Free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { mprud::sim::heap.Free(memory); }

#endif
