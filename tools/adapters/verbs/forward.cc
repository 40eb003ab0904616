#include "tools/adapters/verbs/forward.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

#include "tools/adapters/verbs/device.h"
#include "tools/adapters/verbs/say.h"

namespace mprud::preload {

void* FindReal(const char* name) {
  static void* const library = dlopen("libibverbs.so.1", RTLD_NOW);
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol != nullptr) return symbol;
  Say(fmt::format("cannot find {} in libibverbs.so.1; install libibverbs1", name));
  std::abort();
}

bool IsForeign(const ibv_device* device) { return device != TheDevice(); }

// The list has no argument to tell by, so the linker sends the backend's call here (--wrap).
ibv_device** ListRealDevices(int* count) __asm__("__wrap_ibv_get_device_list");
ibv_device** ListRealDevices(int* count) {
  return reinterpret_cast<decltype(&ListRealDevices)>(FindReal("ibv_get_device_list"))(count);
}

}  // namespace mprud::preload
