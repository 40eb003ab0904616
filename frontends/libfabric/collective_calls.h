// libfabric's collective calls, each turned into a Collective for the endpoint.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_COLLECTIVE_CALLS_H_
#define MPRUD_FRONTENDS_LIBFABRIC_COLLECTIVE_CALLS_H_

#include <rdma/fi_collective.h>

namespace mprud::fabric {

fi_ops_collective* CollectiveCalls();

int QueryCollective(fid_domain* domain, fi_collective_op kind, fi_collective_attr* attributes,
                    uint64_t flags);

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_COLLECTIVE_CALLS_H_
