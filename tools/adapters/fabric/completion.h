// How an operation ends, in the widest of libfabric's formats.

#ifndef MPRUD_TOOLS_ADAPTERS_FABRIC_COMPLETION_H_
#define MPRUD_TOOLS_ADAPTERS_FABRIC_COMPLETION_H_

#include <rdma/fi_eq.h>

#include <cstddef>

namespace mprud::fabric {

struct Completion {
  fi_cq_tagged_entry entry{};
  fi_addr_t source = FI_ADDR_NOTAVAIL;
  size_t overflow = 0;  // The bytes that did not fit.
  int error = 0;        // An FI_* code.
  int status = 0;       // The mprud_status behind it, if any.
  bool wanted = true;   // An error is told even if not.
};

}  // namespace mprud::fabric

#endif  // MPRUD_TOOLS_ADAPTERS_FABRIC_COMPLETION_H_
