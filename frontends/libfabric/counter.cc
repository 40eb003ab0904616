#include "frontends/libfabric/counter.h"

#include <optional>

namespace mprud::fabric {

int Counter::Open(fid_domain* domain, fi_cntr_attr* attributes, fid_cntr** counter, void* context) {
  if (attributes->events != FI_CNTR_EVENTS_COMP) return -FI_ENOSYS;
  if (attributes->flags != 0) return -FI_EBADFLAGS;
  auto& parent = *static_cast<Domain*>(domain);
  return OpenWatched(parent, *attributes, counter, [&] { return new Counter(parent, context); });
}

Counter::Counter(Domain& domain, void* context) : Child(domain), Watched(&domain) {
  static fi_ops basic = BasicCalls(CloseWatched<Counter>, Unsupported, Control);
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
    self.NoteChange();
    return 0;
  });
}

int Counter::Await(fid_cntr* handle, uint64_t threshold, int timeout_ms) {
  auto& self = *static_cast<Counter*>(handle);
  std::optional<uint64_t> errors;
  int result = 0;
  NapUntil(timeout_ms, [&] {
    result = self.domain().Locked([&] {
      if (!errors) errors = self.errors_;
      self.domain().Progress(Program::kWaits);
      if (self.successes_ >= threshold) return 0;
      if (self.errors_ != *errors) return -FI_EAVAIL;
      return self.domain().transport().has_stopped() ? -FI_EIO : -FI_ETIMEDOUT;
    });
    return result != -FI_ETIMEDOUT;
  });
  return result;
}

int Counters::Bind(Counter& counter, uint64_t kinds) {
  constexpr uint64_t kCounted =
      FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
  if ((kinds & ~kCounted) != 0) return -FI_EBADFLAGS;
  if (kinds == 0 || Counts(kinds)) return -FI_EINVAL;
  bindings_.push_back({&counter, kinds});
  counter.Bind();
  return 0;
}

void Counters::UnbindAll() {
  for (const Binding& binding : std::exchange(bindings_, {})) binding.counter->Unbind();
}

}  // namespace mprud::fabric
