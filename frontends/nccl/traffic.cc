#include "frontends/nccl/traffic.h"

#include <array>

namespace mprud::nccl {

bool Traffic::TryPost(v1::Operation operation, Ending& ending) {
  ending.has_come.store(false, std::memory_order_relaxed);
  operation.context = reinterpret_cast<uintptr_t>(&ending);
  const std::lock_guard lock(mutex_);
  if (queue_.TryPost(operation)) return true;
  Collect({});
  return false;
}

bool Traffic::HasCome(const Ending& ending) {
  if (ending.has_come.load(std::memory_order_acquire)) return true;
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) Collect({});
  return ending.has_come.load(std::memory_order_acquire);
}

void Traffic::Await(const Ending& ending) {
  const std::lock_guard lock(mutex_);
  while (!ending.has_come.load(std::memory_order_acquire)) Collect(v1::Queue::kForever);
}

void Traffic::Collect(std::chrono::microseconds timeout) {
  std::array<mprud_event, 32> events;
  for (const mprud_event& event : queue_.Poll(events, timeout)) {
    Ending& ending = *reinterpret_cast<Ending*>(event.context);
    ending.status = event.status;
    ending.length = event.length;
    ending.has_come.store(true, std::memory_order_release);
  }
}

}  // namespace mprud::nccl
