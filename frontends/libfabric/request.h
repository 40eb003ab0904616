// A data transfer call, whichever of libfabric's many forms the program used.

#ifndef MPRUD_FRONTENDS_LIBFABRIC_REQUEST_H_
#define MPRUD_FRONTENDS_LIBFABRIC_REQUEST_H_

#include <rdma/fabric.h>

#include <cstdint>

#include "frontends/libfabric/arithmetic.h"
#include "frontends/libfabric/region_table.h"

namespace mprud::fabric {

// What an atomic has beside its operands.
struct AtomicPart {
  Arithmetic arithmetic;
  size_t bytes = 0;
  Buffer compared;
  Buffer result;
};

struct Request {
  bool Has(uint64_t any) const { return (flags & any) != 0; }

  // As its completion will have them: FI_MSG, FI_TAGGED, FI_COLLECTIVE, FI_RMA or FI_ATOMIC, with
  // FI_SEND, FI_RECV, FI_WRITE or FI_READ.
  uint64_t kind = 0;

  Buffer buffer;
  fi_addr_t address = FI_ADDR_UNSPEC;
  void* context = nullptr;
  uint64_t flags = 0;  // Once the endpoint has seen it, FI_COMPLETION says that one is wanted.
  uint64_t data = 0;

  uint64_t tag = 0;
  uint64_t ignore = 0;

  uint64_t remote_address = 0;
  uint64_t key = 0;
  const AtomicPart* atomic = nullptr;  // It lasts only for the call.
};

}  // namespace mprud::fabric

#endif  // MPRUD_FRONTENDS_LIBFABRIC_REQUEST_H_
