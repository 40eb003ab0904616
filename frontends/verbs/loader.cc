#include "frontends/verbs/loader.h"

#include <dlfcn.h>

#include <cstring>

namespace mprud::preload {
namespace {

// The compiler's own atomics, since a sanitizer may have instrumented the copies of std::atomic.
void* Load(void*& shared) { return __atomic_load_n(&shared, __ATOMIC_RELAXED); }
void Store(void*& shared, void* value) { __atomic_store_n(&shared, value, __ATOMIC_RELAXED); }

void* own_handle = nullptr;

template <typename Function>
Function* Next(void*& known, const char* name) {
  if (Load(known) == nullptr) Store(known, dlsym(RTLD_NEXT, name));
  return reinterpret_cast<Function*>(Load(known));
}

auto* SystemOpen() {
  static void* known = nullptr;
  return Next<void*(const char*, int) noexcept>(known, "dlopen");
}

bool IsReplaced(const char* path) {
  if (path == nullptr) return false;
  const char* slash = std::strrchr(path, '/');
  const char* name = slash != nullptr ? slash + 1 : path;
  return std::strstr(name, "libibverbs.so") == name || std::strstr(name, "librdmacm.so") == name;
}

[[gnu::noinline]] void* OpenOwn(int flags) noexcept {
  Dl_info own{};
  dladdr(&own_handle, &own);
  void* handle = SystemOpen()(own.dli_fname, flags);
  if (handle != nullptr) Store(own_handle, handle);
  return handle;
}

}  // namespace

void* OpenRealVerbs() { return SystemOpen()("libibverbs.so.1", RTLD_NOW); }

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

void* dlopen(const char* path, int flags) noexcept {
  return IsReplaced(path) ? OpenOwn(flags) : SystemOpen()(path, flags);
}

// This library's symbols have no versions, and stand in for any.
void* dlvsym(void* handle, const char* name, const char* version) noexcept {
  static void* known = nullptr;
  if (handle != nullptr && handle == Load(own_handle)) return dlsym(handle, name);
  return Next<void*(void*, const char*, const char*) noexcept>(known, "dlvsym")(handle, name,
                                                                                version);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

}  // namespace mprud::preload
