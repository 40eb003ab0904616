// The heap, with a wish for transparent huge pages. Buffers that are used in turn otherwise each
// cost a page fault at first, and a miss of the translation cache ever after.

#ifndef MPRUD_FRONTENDS_C_HUGE_HEAP_H_
#define MPRUD_FRONTENDS_C_HUGE_HEAP_H_

#include <cstddef>
#include <memory_resource>

#include "backends/os/pages.h"

namespace mprud::library {

class HugeHeap final : public std::pmr::memory_resource {
 private:
  void* do_allocate(size_t bytes, size_t alignment) override {
    void* const memory = std::pmr::new_delete_resource()->allocate(bytes, alignment);
    os::AskForHugePages({static_cast<std::byte*>(memory), bytes});
    return memory;
  }
  void do_deallocate(void* memory, size_t bytes, size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(memory, bytes, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace mprud::library

#endif  // MPRUD_FRONTENDS_C_HUGE_HEAP_H_
