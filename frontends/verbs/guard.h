// What stands between a program's call and the adapter.

#ifndef MPRUD_FRONTENDS_VERBS_GUARD_H_
#define MPRUD_FRONTENDS_VERBS_GUARD_H_

#include <infiniband/verbs.h>

#include <cerrno>
#include <exception>
#include <type_traits>

#include "frontends/verbs/device.h"
#include "frontends/verbs/say.h"

namespace mprud::preload {

// Returns an errno.
inline int CheckOwner(const char* call, ibv_context* context) {
  if (!AdapterOf(context).is_inherited()) return 0;
  return Fail(EPERM, "{}: a forked child can only destroy what it inherited; open the device again",
              call);
}

// Gives the function the context's adapter. In a forked child, or if it throws, which a C program
// cannot catch, the result is null or an errno.
template <typename Function>
auto Guarded(const char* call, ibv_context* context, const Function& function) {
  using Result = std::invoke_result_t<Function, Adapter&>;
  try {
    if (CheckOwner(call, context) == 0) return function(AdapterOf(context));
  } catch (const std::exception&) {
    FailWithException(call);
  }
  if constexpr (std::is_pointer_v<Result>) {
    return Result{};
  } else {
    return Result{errno};
  }
}

// It needs no memory. In a forked child it succeeds, and leaves the object to the parent.
template <typename Own, typename Face>
int DestroyAs(Face* object) {
  Adapter& adapter = AdapterOf(object->context);
  if (adapter.is_inherited()) return 0;
  if constexpr (std::is_base_of_v<Face, Own>) {
    return adapter.Destroy(static_cast<Own*>(object));
  } else {
    return adapter.Destroy(Own::Of(object));
  }
}

inline ibv_mr* Register(ibv_pd* domain, void* data, size_t length, uint64_t iova, uint32_t access) {
  return Guarded("ibv_reg_mr", domain->context, [&](Adapter& adapter) {
    return adapter.Register(*static_cast<Domain*>(domain), data, length, iova, access);
  });
}

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_GUARD_H_
