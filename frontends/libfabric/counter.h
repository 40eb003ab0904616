// A counter of the sends, reads or writes that endpoints have ended. Reading it drives the domain.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_COUNTER_H_
#define MPRUD_FRONTENDS_LIBFABRIC_COUNTER_H_

#include <rdma/fi_domain.h>

#include <cstdint>
#include <vector>

#include "frontends/libfabric/completion.h"
#include "frontends/libfabric/domain.h"

namespace mprud::fabric {

class Counter : public fid_cntr, public Child {
 public:
  using Handle = fid_cntr;

  static int Open(fid_domain* domain, fi_cntr_attr* attributes, fid_cntr** counter, void* context);

  void Count(const Completion& completion) { ++(completion.error == 0 ? successes_ : errors_); }

 private:
  Counter(Domain& domain, void* context);

  template <uint64_t Counter::*value>
  static uint64_t Read(fid_cntr* handle);

  template <uint64_t Counter::*value, bool adds>
  static int Change(fid_cntr* handle, uint64_t number);

  static int Await(fid_cntr* handle, uint64_t threshold, int timeout_ms);

  uint64_t successes_ = 0;
  uint64_t errors_ = 0;
};

// The counters that are bound to one endpoint.
class Counters {
 public:
  int Bind(Counter& counter, uint64_t kinds);
  void UnbindAll();

  void Count(const Completion& completion) const {
    for (const Binding& binding : bindings_) {
      if ((binding.kinds & completion.entry.flags) != 0) binding.counter->Count(completion);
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
