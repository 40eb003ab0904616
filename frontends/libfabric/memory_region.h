// fi_mr_reg() and its kin: handles for the entries of a domain's RegionTable.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_MEMORY_REGION_H_
#define MPRUD_FRONTENDS_LIBFABRIC_MEMORY_REGION_H_

#include <rdma/fi_domain.h>

namespace mprud::fabric {

fi_ops_mr* RegistrationCalls();

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_MEMORY_REGION_H_
