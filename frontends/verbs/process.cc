#include "frontends/verbs/process.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <mutex>

#include "frontends/verbs/say.h"

namespace mprud::preload {
namespace {

struct Process {
  std::mutex mutex;
  std::weak_ptr<Adapter> adapter;
  pid_t owner = 0;    // For a child that was made without the handlers of fork().
  uint16_t port = 0;  // Of the latest adapter, since a program may keep its GID.
};

// Never destroyed, since programs close devices in destructors of their own.
union Lasting {
  constexpr Lasting() : process() {}
  ~Lasting() {}  // NOLINT(modernize-use-equals-default): that would delete it.
  Process process;
};

constinit Lasting lasting;

void StartAfresh() { std::construct_at(&lasting.process); }

void Dispose(Adapter* adapter) {
  if (adapter->is_inherited()) return adapter->CloseInChild();
  delete adapter;
}

[[gnu::destructor]] void LeaveAtExit() {
  Process& process = lasting.process;
  const std::unique_lock lock(process.mutex, std::try_to_lock);
  if (!lock || process.owner != getpid()) return;
  if (const std::shared_ptr<Adapter> adapter = process.adapter.lock()) adapter->Leave();
}

}  // namespace

std::shared_ptr<Adapter> ShareAdapter() {
  static const int error = pthread_atfork(nullptr, nullptr, StartAfresh);
  if (error != 0) {
    errno = error;
    FailWithErrno("cannot open the device: pthread_atfork() failed");
    return nullptr;
  }
  Process& process = lasting.process;
  const adapters::Uncancellable uncancellable;
  const std::lock_guard lock(process.mutex);
  std::shared_ptr<Adapter> adapter = process.owner == getpid() ? process.adapter.lock() : nullptr;
  if (adapter != nullptr && !adapter->has_stopped()) return adapter;
  std::unique_ptr<Adapter> opened = Adapter::Open(process.port);
  if (opened == nullptr) return nullptr;
  adapter.reset(opened.release(), Dispose);
  process.adapter = adapter;
  process.owner = getpid();
  process.port = adapter->identity().is_udp() ? adapter->identity().lid() : 0;
  return adapter;
}

}  // namespace mprud::preload
