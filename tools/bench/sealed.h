// mprud-bench sealed: each end's rate with a key, beside that of the cipher alone.

#ifndef MPRUD_TOOLS_BENCH_SEALED_H_
#define MPRUD_TOOLS_BENCH_SEALED_H_

#include "tools/bench/transfer.h"

namespace mprud::bench {

// `workload.count` messages make a round. Returns the exit code.
int CompareWithCipher(Workload workload, bool json);

}  // namespace mprud::bench

#endif  // MPRUD_TOOLS_BENCH_SEALED_H_
