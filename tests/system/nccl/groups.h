// NCCL's send and receive where the ranks of a host share one comm, and so fill groups.

#ifndef MPRUD_TESTS_SYSTEM_NCCL_GROUPS_H_
#define MPRUD_TESTS_SYSTEM_NCCL_GROUPS_H_

#include <cstddef>

#include "tests/system/nccl/ring.h"

namespace mprud::nccl::driver {

// So many ranks send messages of the job's counts, each at its own pace, and each one more than the
// next. A thread plays the receiving GPU. Returns how many messages it has seen wrong.
size_t CountWrongInGroups(const Net& from, const Net& to, const Job& job, size_t ranks);

}  // namespace mprud::nccl::driver

#endif  // MPRUD_TESTS_SYSTEM_NCCL_GROUPS_H_
