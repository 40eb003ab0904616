#include "frontends/libfabric/counter.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>

namespace mprud::fabric {

int Counter::Open(fid_domain* domain, fi_cntr_attr* attributes, fid_cntr** counter, void* context) {
  const fi_wait_obj wait = attributes->wait_obj;
  if (wait != FI_WAIT_NONE && wait != FI_WAIT_UNSPEC && wait != FI_WAIT_YIELD) return -FI_ENOSYS;
  if (attributes->events != FI_CNTR_EVENTS_COMP) return -FI_ENOSYS;
  if (attributes->flags != 0) return -FI_EBADFLAGS;
  auto& parent = *static_cast<Domain*>(domain);
  return parent.Locked([&] {
    *counter = new Counter(parent, context);
    return 0;
  });
}

Counter::Counter(Domain& domain, void* context) : Child(domain) {
  static fi_ops basic = BasicCalls(CloseChild<Counter>);
  static fi_ops_cntr calls = {.size = sizeof calls,
                              .read = Read<&Counter::successes_>,
                              .readerr = Read<&Counter::errors_>,
                              .add = Change<&Counter::successes_, true>,
                              .set = Change<&Counter::successes_, false>,
                              .wait = Await,
                              .adderr = Change<&Counter::errors_, true>,
                              .seterr = Change<&Counter::errors_, false>};
  fid = {FI_CLASS_CNTR, context, &basic};
  ops = &calls;
}

template <uint64_t Counter::*value>
uint64_t Counter::Read(fid_cntr* handle) {
  auto& self = *static_cast<Counter*>(handle);
  uint64_t found = 0;
  self.domain().Locked([&] {
    self.domain().Progress(Program::kWaits);
    found = self.*value;
    return 0;
  });
  return found;
}

template <uint64_t Counter::*value, bool adds>
int Counter::Change(fid_cntr* handle, uint64_t number) {
  auto& self = *static_cast<Counter*>(handle);
  return self.domain().Locked([&] {
    self.*value = (adds ? self.*value : 0) + number;
    return 0;
  });
}

// As a completion queue's wait, it cannot sleep with the domain's lock.
int Counter::Await(fid_cntr* handle, uint64_t threshold, int timeout_ms) {
  using std::chrono::milliseconds;
  auto& self = *static_cast<Counter*>(handle);
  const auto start = std::chrono::steady_clock::now();
  for (std::optional<uint64_t> errors;;) {
    const int result = self.domain().Locked([&] {
      if (!errors) errors = self.errors_;
      self.domain().Progress(Program::kWaits);
      if (self.successes_ >= threshold) return 0;
      if (self.errors_ != *errors) return -FI_EAVAIL;
      return self.domain().transport().has_stopped() ? -FI_EIO : -FI_ETIMEDOUT;
    });
    if (result != -FI_ETIMEDOUT) return result;
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (timeout_ms >= 0 && waited >= milliseconds(timeout_ms)) return result;
    if (waited < milliseconds(1)) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 64, milliseconds(1)));
    }
  }
}

int Counters::Bind(Counter& counter, uint64_t kinds) {
  if ((kinds & ~(FI_SEND | FI_READ | FI_WRITE)) != 0) return -FI_ENOSYS;
  const auto overlaps = [kinds](const Binding& other) { return (other.kinds & kinds) != 0; };
  if (kinds == 0 || std::ranges::any_of(bindings_, overlaps)) return -FI_EINVAL;
  bindings_.push_back({&counter, kinds});
  counter.Bind();
  return 0;
}

void Counters::UnbindAll() {
  for (const Binding& binding : std::exchange(bindings_, {})) binding.counter->Unbind();
}

}  // namespace mprud::fabric
