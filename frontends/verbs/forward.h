// The way to the real libibverbs.
//
// MPRUD's own backend uses it, and so do the NIC's provider and libibverbs itself, all under the
// names that this library has taken. So every exported call passes on what is not of `mprud0`.

#ifndef MPRUD_FRONTENDS_VERBS_FORWARD_H_
#define MPRUD_FRONTENDS_VERBS_FORWARD_H_

#include <infiniband/verbs.h>

#include <cerrno>
#include <type_traits>

namespace mprud::preload {

// Null if libibverbs lacks the symbol.
void* LookForReal(const char* name);

// Ends the process if libibverbs lacks the symbol, as the dynamic linker would have.
void* FindReal(const char* name);

// For a function that libibverbs may be too old to have. Then the call fails with EOPNOTSUPP, since
// the caller may have taken ours for a sign that it has.
template <auto kOwn, typename... Arguments>
auto CallRecent(const char* name, Arguments... arguments) {
  using Result = decltype(kOwn(arguments...));
  static const auto real = reinterpret_cast<decltype(kOwn)>(LookForReal(name));
  if (real != nullptr) return real(arguments...);
  errno = EOPNOTSUPP;
  if constexpr (std::is_integral_v<Result>) {
    return EOPNOTSUPP;
  } else {
    return Result();
  }
}

// What libibverbs' own functions look for behind a context, with every operation refused. They are
// reached through dlsym(), or because they are newer than this library. Null if it cannot be had.
verbs_ex_private* RefusingOperations();

bool IsForeign(const ibv_device* device);
inline bool IsForeign(const ibv_context* context) { return IsForeign(context->device); }

template <typename Object>
bool IsForeign(const Object* object) {
  return IsForeign(object->context);
}

}  // namespace mprud::preload

// Returns the real function's result if the first argument belongs to a real device.
#define MPRUD_FORWARD(function, object, ...)                                            \
  if (::mprud::preload::IsForeign(object)) {                                            \
    static const auto real =                                                            \
        reinterpret_cast<decltype(&(function))>(::mprud::preload::FindReal(#function)); \
    return real(object __VA_OPT__(, ) __VA_ARGS__);                                     \
  }

#endif  // MPRUD_FRONTENDS_VERBS_FORWARD_H_
