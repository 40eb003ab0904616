#include "frontends/libfabric/event_queue.h"

#include <algorithm>
#include <cstring>
#include <memory>

namespace mprud::fabric {

int EventQueue::Open(fid_fabric* /*fabric*/, fi_eq_attr* attributes, fid_eq** queue,
                     void* context) {
  return Guarded([&] {
    std::unique_ptr<EventQueue> made(new EventQueue(context));
    const int error = made->Join(attributes->wait_obj, attributes->wait_set);
    if (error == 0) *queue = made.release();
    return error;
  });
}

EventQueue::EventQueue(void* context) : Watched(nullptr) {
  static fi_ops basic = BasicCalls(Close, Unsupported, Control);
  static fi_ops_eq calls = {
      .size = sizeof calls,
      .read = Read,
      .readerr = ReadError,
      .write = Write,
      .sread = Await,
      .strerror = [](fid_eq*, int code, const void*, char*, size_t) { return fi_strerror(code); }};
  fid = {FI_CLASS_EQ, context, &basic};
  ops = &calls;
}

int EventQueue::Close(fid_t handle) {
  auto& self = ObjectOf<EventQueue>(handle);
  if (self.process_ != getpid()) return 0;
  if (self.bindings_ != 0) return -FI_EBUSY;
  return Guarded([&] {
    self.Leave();
    delete &self;
    return 0;
  });
}

void EventQueue::Add(uint32_t kind, const fi_eq_entry& entry, int error) {
  Push(kind, error, std::as_bytes(std::span(&entry, 1)));
}

void EventQueue::Push(uint32_t kind, int error, std::span<const std::byte> bytes) {
  const std::lock_guard lock(mutex_);
  events_.push_back({kind, error, {bytes.begin(), bytes.end()}});
  Ring();
}

bool EventQueue::HasNews(uint64_t& /*seen*/) {
  const std::lock_guard lock(mutex_);
  return !events_.empty();
}

ssize_t EventQueue::Read(fid_eq* queue, uint32_t* kind, void* to, size_t room, uint64_t flags) {
  auto& self = *static_cast<EventQueue*>(queue);
  const std::lock_guard lock(self.mutex_);
  if (self.events_.empty()) return -FI_EAGAIN;
  const Event& next = self.events_.front();
  if (next.error != 0) return -FI_EAVAIL;
  if (kind != nullptr) *kind = next.kind;
  const size_t length = std::min(room, next.bytes.size());
  std::copy_n(next.bytes.begin(), length, static_cast<std::byte*>(to));
  if ((flags & FI_PEEK) == 0) self.events_.pop_front();
  return static_cast<ssize_t>(length);
}

ssize_t EventQueue::Await(fid_eq* queue, uint32_t* kind, void* to, size_t room, int timeout_ms,
                          uint64_t flags) {
  ssize_t result = 0;
  NapUntil(timeout_ms, [&] { return (result = Read(queue, kind, to, room, flags)) != -FI_EAGAIN; });
  return result;
}

ssize_t EventQueue::ReadError(fid_eq* queue, fi_eq_err_entry* entry, uint64_t flags) {
  auto& self = *static_cast<EventQueue*>(queue);
  const std::lock_guard lock(self.mutex_);
  if (self.events_.empty() || self.events_.front().error == 0) return -FI_EAGAIN;
  const Event& next = self.events_.front();
  std::memcpy(entry, next.bytes.data(), sizeof(fi_eq_entry));
  entry->err = entry->prov_errno = next.error;
  if (entry->err_data_size == 0) entry->err_data = nullptr;
  entry->err_data_size = 0;
  if ((flags & FI_PEEK) == 0) self.events_.pop_front();
  return sizeof *entry;
}

ssize_t EventQueue::Write(fid_eq* queue, uint32_t kind, const void* from, size_t length,
                          uint64_t /*flags*/) {
  return Guarded([&] {
    static_cast<EventQueue*>(queue)->Push(kind, 0, {static_cast<const std::byte*>(from), length});
    return static_cast<ssize_t>(length);
  });
}

}  // namespace mprud::fabric
