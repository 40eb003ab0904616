// The calls that `mprud0` does not support. Each says so, and fails with EOPNOTSUPP.

#ifndef MPRUD_FRONTENDS_VERBS_REFUSALS_H_
#define MPRUD_FRONTENDS_VERBS_REFUSALS_H_

#include <infiniband/verbs.h>

namespace mprud::preload {

// Those that programs make inline, through the context. The exported ones are beside this.
void RefuseExtensions(verbs_context& context);

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_REFUSALS_H_
