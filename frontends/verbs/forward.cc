#include "frontends/verbs/forward.h"

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "frontends/verbs/device.h"
#include "frontends/verbs/loader.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

// Providers make their contexts with this function, which has been the same since rdma-core 18.
// The context grows at its front, so where its ibv_context lies is known only by its contents.
verbs_ex_private* MakeRefusingOperations() {
  using Make = void* (*)(ibv_device*, int file, size_t size, void* offset, uint32_t driver);
  constexpr size_t kSize = 4096;
  static constinit PaddedDevice device{};  // libibverbs counts its users behind it.
  const auto make = reinterpret_cast<Make>(LookForReal("_verbs_init_and_alloc_context"));
  if (make == nullptr) return nullptr;
  static auto* const made = static_cast<std::byte*>(make(&device.device, -1, kSize, nullptr, 0));
  for (size_t at = 0; made != nullptr && at + sizeof(ibv_context) <= kSize; at += sizeof(void*)) {
    auto* context = reinterpret_cast<ibv_context*>(made + at);
    if (context->device != &device.device) continue;
    const verbs_context* extended = verbs_get_ctx(context);
    return extended != nullptr ? extended->priv : nullptr;
  }
  return nullptr;
}

}  // namespace

void* LookForReal(const char* name) {
  static void* const library = OpenRealVerbs();
  return library != nullptr ? dlsym(library, name) : nullptr;
}

void* FindReal(const char* name) {
  if (void* symbol = LookForReal(name)) return symbol;
  Say("cannot find {} in libibverbs.so.1; install libibverbs1", name);
  std::abort();
}

verbs_ex_private* RefusingOperations() {
  static verbs_ex_private* const operations = MakeRefusingOperations();
  return operations;
}

bool IsForeign(const ibv_device* device) { return device != TheDevice(); }

// The list has no argument to tell by, so the linker sends the backend's call here (--wrap).
ibv_device** ListRealDevices(int* count) __asm__("__wrap_ibv_get_device_list");
ibv_device** ListRealDevices(int* count) {
  return reinterpret_cast<decltype(&ListRealDevices)>(FindReal("ibv_get_device_list"))(count);
}

}  // namespace mprud::preload
