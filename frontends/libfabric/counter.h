// A counter of what endpoints have ended, or peers have done through them. Reading it drives the
// domain.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_COUNTER_H_
#define MPRUD_FRONTENDS_LIBFABRIC_COUNTER_H_

#include <rdma/fi_domain.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "frontends/libfabric/domain.h"
#include "frontends/libfabric/wait_set.h"

namespace mprud::fabric {

class Counter final : public fid_cntr, public Child, public Watched {
 public:
  using Handle = fid_cntr;

  static int Open(fid_domain* domain, fi_cntr_attr* attributes, fid_cntr** counter, void* context);

  void Count(int error) {
    ++(error == 0 ? successes_ : errors_);
    NoteChange();
  }

  bool HasNews(uint64_t& seen) override { return std::exchange(seen, changes_) != changes_; }

 private:
  Counter(Domain& domain, void* context);

  template <uint64_t Counter::*value>
  static uint64_t Read(fid_cntr* handle);

  template <uint64_t Counter::*value, bool adds>
  static int Change(fid_cntr* handle, uint64_t number);

  static int Await(fid_cntr* handle, uint64_t threshold, int timeout_ms);

  void NoteChange() {
    ++changes_;
    Ring();
  }

  uint64_t changes_ = 0;
  uint64_t successes_ = 0;
  uint64_t errors_ = 0;
};

// The counters that are bound to one endpoint.
class Counters {
 public:
  int Bind(Counter& counter, uint64_t kinds);
  void UnbindAll();

  bool Counts(uint64_t kind) const {
    return std::ranges::any_of(bindings_,
                               [kind](const Binding& each) { return (each.kinds & kind) != 0; });
  }

  void Count(uint64_t kind, int error = 0) const {
    for (const Binding& binding : bindings_) {
      if ((binding.kinds & kind) != 0) binding.counter->Count(error);
    }
  }

 private:
  struct Binding {
    Counter* counter;
    uint64_t kinds;
  };

  std::vector<Binding> bindings_;
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_COUNTER_H_
