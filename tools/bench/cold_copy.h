// The yardstick for a packet's cost: what a transport that copies would pay for the copy alone.

#ifndef MPRUD_TOOLS_BENCH_COLD_COPY_H_
#define MPRUD_TOOLS_BENCH_COLD_COPY_H_

namespace mprud::bench {

// Nanoseconds for a memcpy of 4 KiB from memory that is in no cache.
double TimeColdCopy();

}  // namespace mprud::bench

#endif  // MPRUD_TOOLS_BENCH_COLD_COPY_H_
