# The only path hashes onto a spine that dies, and a new flow label gets round it.
fabric: {spines: 2, routing: ecmp}
transport: {paths: 1}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 64, depth: 8}
faults:
  - {kind: down, node: spine0, at: 2ms, until: 5ms}
  - {kind: down, node: spine1, at: 6ms}
expect:
  duration_us: {max: 30000}
