// The way to the real libibverbs.
//
// MPRUD's own backend uses it, and so do the NIC's provider and libibverbs itself, all under the
// names that this library has taken. So every exported call passes on what is not of `mprud0`.

#ifndef MPRUD_TOOLS_ADAPTERS_VERBS_FORWARD_H_
#define MPRUD_TOOLS_ADAPTERS_VERBS_FORWARD_H_

#include <infiniband/verbs.h>

namespace mprud::preload {

// Ends the process if libibverbs lacks the symbol, as the dynamic linker would have.
void* FindReal(const char* name);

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
    static const auto kReal =                                                           \
        reinterpret_cast<decltype(&(function))>(::mprud::preload::FindReal(#function)); \
    return kReal(object __VA_OPT__(, ) __VA_ARGS__);                                    \
  }

#endif  // MPRUD_TOOLS_ADAPTERS_VERBS_FORWARD_H_
