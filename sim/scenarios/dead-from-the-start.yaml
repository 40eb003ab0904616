# Three of four paths are dead before any data has tried them. Probes find that out.
fabric: {routing: pinned}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 64, depth: 8}
faults:
  - {kind: down, node: spine0}
  - {kind: down, node: spine1}
  - {kind: down, node: spine2}
expect:
  goodput_gbps: {min: 38}
  failover_us: {max: 100}
