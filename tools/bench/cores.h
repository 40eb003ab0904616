// `mprud-bench cores`: how much faster several cores are than one, when every byte is copied.

#ifndef MPRUD_TOOLS_BENCH_CORES_H_
#define MPRUD_TOOLS_BENCH_CORES_H_

#include "tools/bench/transfer.h"

namespace mprud::bench {

// Each round moves the workload's count of messages. Returns the exit code.
int CompareCores(const Workload& workload, bool json);

}  // namespace mprud::bench

#endif  // MPRUD_TOOLS_BENCH_CORES_H_
