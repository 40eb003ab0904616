#include "frontends/libfabric/event_queue.h"

#include <poll.h>

#include "frontends/libfabric/object.h"

namespace mprud::fabric {
namespace {

int CloseEventQueue(fid_t handle) {
  delete reinterpret_cast<fid_eq*>(handle);
  return 0;
}

template <typename... Arguments>
ssize_t NoEvent(Arguments...) {
  return -FI_EAGAIN;
}

ssize_t AwaitEvent(fid_eq*, uint32_t*, void*, size_t, int timeout_ms, uint64_t) {
  poll(nullptr, 0, timeout_ms);
  return -FI_EAGAIN;
}

}  // namespace

int OpenEventQueue(fid_fabric* /*fabric*/, fi_eq_attr* attributes, fid_eq** queue, void* context) {
  static fi_ops basic = BasicCalls(CloseEventQueue);
  static fi_ops_eq calls = {
      .size = sizeof calls,
      .read = NoEvent,
      .readerr = NoEvent,
      .write = Unsupported,
      .sread = AwaitEvent,
      .strerror = [](fid_eq*, int code, const void*, char*, size_t) { return fi_strerror(code); }};
  const fi_wait_obj wait = attributes->wait_obj;
  if (wait != FI_WAIT_NONE && wait != FI_WAIT_UNSPEC && wait != FI_WAIT_YIELD) return -FI_ENOSYS;
  if ((attributes->flags & FI_WRITE) != 0) return -FI_ENOSYS;
  return Guarded([&] {
    *queue = new fid_eq{.fid = {FI_CLASS_EQ, context, &basic}, .ops = &calls};
    return 0;
  });
}

}  // namespace mprud::fabric
