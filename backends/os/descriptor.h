// A file descriptor that closes itself.

#ifndef MPRUD_BACKENDS_OS_DESCRIPTOR_H_
#define MPRUD_BACKENDS_OS_DESCRIPTOR_H_

#include <unistd.h>

#include <utility>

namespace mprud::os {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int descriptor) : descriptor_(descriptor) {}
  Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Descriptor() {
    if (valid()) close(descriptor_);
  }

  bool valid() const { return descriptor_ >= 0; }
  int get() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

}  // namespace mprud::os

#endif  // MPRUD_BACKENDS_OS_DESCRIPTOR_H_
