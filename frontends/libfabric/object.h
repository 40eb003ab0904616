// What every libfabric object of the provider shares. Each is a class derived from its fid_*
// struct, whose tables of functions lead back to it. Calls return zero or a negated FI_* code.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_OBJECT_H_
#define MPRUD_FRONTENDS_LIBFABRIC_OBJECT_H_

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <new>
#include <span>
#include <string_view>

#include "frontends/common/uncancellable.h"

namespace mprud::fabric {

inline constexpr char kProviderName[] = "mprud";

// Every fid_* struct begins with its fid.
template <typename Object>
Object& ObjectOf(fid_t handle) {
  return *static_cast<Object*>(reinterpret_cast<typename Object::Handle*>(handle));
}

// Fits any entry of a table.
template <typename Return, typename... Arguments>
Return Unsupported(Arguments...) {
  return -FI_ENOSYS;
}

constexpr fi_ops BasicCalls(int (*close)(fid_t), int (*bind)(fid_t, fid_t, uint64_t) = Unsupported,
                            int (*control)(fid_t, int, void*) = Unsupported) {
  return {.size = sizeof(fi_ops),
          .close = close,
          .bind = bind,
          .control = control,
          .ops_open = Unsupported};
}

// A copy of a GPU's memory has failed, and the cause has been told. It undoes or stops what a lack
// of memory would.
struct GpuFailure : std::bad_alloc {};

// No exception may reach libfabric's callers, and a cancellation unwinds as one does.
template <typename Call>
auto Guarded(const Call& call) noexcept -> decltype(call()) {
  const adapters::Uncancellable uncancellable;
  try {
    return call();
  } catch (const GpuFailure&) {
    return -FI_EIO;
  } catch (const std::bad_alloc&) {
    return -FI_ENOMEM;
  }
}

// GCC 12 makes std::ranges::copy() of a span a loop over its bytes.
inline void CopyBytes(std::span<const std::byte> from, std::byte* to) {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
}

// For what a person must mend. An error code cannot say it, and libfabric's log is off by default.
inline void Complain(std::string_view text) {
  std::fprintf(stderr, "mprud: %.*s\n", static_cast<int>(text.size()), text.data());
}

// For what may happen so often that it would fill the log.
class Once {
 public:
  void Complain(std::string_view text) {
    if (!has_complained_.exchange(true)) fabric::Complain(text);
  }

 private:
  std::atomic<bool> has_complained_ = false;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_OBJECT_H_
