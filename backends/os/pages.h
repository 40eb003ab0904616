// Zeroed memory for a device to read and write, on huge pages where there are any: they spare the
// NIC's and the CPU's translation caches.

#ifndef MPRUD_BACKENDS_OS_PAGES_H_
#define MPRUD_BACKENDS_OS_PAGES_H_

#include <cstddef>
#include <memory>
#include <span>

#include "core/base/result.h"

namespace mprud::os {

// Transparent ones, for those that lie wholly within it and have not been touched yet.
void AskForHugePages(std::span<const std::byte> bytes);

class Pages {
 public:
  // Reserved huge pages if enough are free, otherwise transparent ones, otherwise small ones.
  static Result<Pages> Map(size_t bytes);

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  struct Unmap {
    void operator()(std::byte* mapping) const;
    size_t length;
  };
  using Mapping = std::unique_ptr<std::byte, Unmap>;

  static Mapping TryMap(size_t length, int flags);

  Mapping mapping_{nullptr, Unmap{0}};
  std::span<std::byte> bytes_;
};

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_PAGES_H_
