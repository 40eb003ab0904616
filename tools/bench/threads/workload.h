// Threads that share an endpoint mix sends, writes, reads and atomics on the same few keys of a
// server, over UDP on loopback. Every result is checked.

#ifndef MPRUD_TOOLS_BENCH_THREADS_WORKLOAD_H_
#define MPRUD_TOOLS_BENCH_THREADS_WORKLOAD_H_

#include <cstdint>
#include <string>

namespace mprud::threads {

struct Workload {
  uint32_t endpoints = 1;  // Each has a server of its own.
  uint32_t threads = 1;    // Of each endpoint.
  uint32_t paths = 4;
  uint64_t operations = 0;  // In all.
};

struct Outcome {
  uint64_t operations = 0;  // That succeeded.
  double seconds = 0;
  double cpu_seconds = 0;  // Of clients and servers.
  std::string faults;      // One on a line.
};

// Throws if a call fails.
Outcome RunWorkload(const Workload& workload);

}  // namespace mprud::threads

#endif  // MPRUD_TOOLS_BENCH_THREADS_WORKLOAD_H_
