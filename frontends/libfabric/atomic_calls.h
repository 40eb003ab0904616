// libfabric's atomic calls, each turned into a Request for the endpoint.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_ATOMIC_CALLS_H_
#define MPRUD_FRONTENDS_LIBFABRIC_ATOMIC_CALLS_H_

#include <rdma/fi_atomic.h>

namespace mprud::fabric {

fi_ops_atomic* AtomicCalls();

int QueryAtomic(fid_domain* domain, fi_datatype datatype, fi_op op, fi_atomic_attr* attributes,
                uint64_t flags);

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_ATOMIC_CALLS_H_
