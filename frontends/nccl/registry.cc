#include "frontends/nccl/registry.h"

namespace mprud::nccl {

Registration* Registry::Add(std::span<std::byte> bytes, bool is_gpu) {
  if (bytes.empty()) return nullptr;
  const std::pair key(bytes.data(), bytes.size());
  const std::lock_guard lock(mutex_);
  auto found = registrations_.find(key);
  if (found == registrations_.end()) {
    v1::Region region(endpoint_, bytes, {.flags = is_gpu ? uint32_t{MPRUD_GPU_MEMORY} : 0});
    found = registrations_.emplace(key, Registration{bytes, is_gpu, std::move(region)}).first;
  }
  ++found->second.uses;
  return &found->second;
}

void Registry::Remove(Registration* registration) {
  const std::lock_guard lock(mutex_);
  if (registration == nullptr || --registration->uses > 0) return;
  registrations_.erase({registration->bytes.data(), registration->bytes.size()});
}

}  // namespace mprud::nccl
