// libfabric's message, tagged and RMA calls, each turned into a Request for the endpoint.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_TRANSFER_CALLS_H_
#define MPRUD_FRONTENDS_LIBFABRIC_TRANSFER_CALLS_H_

#include <rdma/fi_endpoint.h>

namespace mprud::fabric {

// An endpoint's handle with all its tables of transfers filled in.
fid_ep TransferCalls();

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_TRANSFER_CALLS_H_
