// All that the library exports. NCCL takes the latest table that it knows.

#ifndef MPRUD_FRONTENDS_NCCL_TABLES_H_
#define MPRUD_FRONTENDS_NCCL_TABLES_H_

#include "frontends/nccl/abi.h"

namespace mprud::nccl {

// NOLINTBEGIN(readability-identifier-naming): NCCL looks for these names.
extern "C" {
extern const Table8 ncclNetPlugin_v8;
extern const Table9 ncclNetPlugin_v9;
extern const Table10 ncclNetPlugin_v10;
extern const Table11 ncclNetPlugin_v11;
extern const Table12 ncclNetPlugin_v12;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace mprud::nccl

#endif  // MPRUD_FRONTENDS_NCCL_TABLES_H_
