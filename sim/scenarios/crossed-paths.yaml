# One path works only forwards, and the other only backwards.
fabric: {spines: 2, routing: pinned}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 64, depth: 8}
faults:
  - {kind: down, link: leaf0-spine0, one_way: true, at: 2ms}
  - {kind: down, link: leaf1-spine1, one_way: true, at: 2ms}
expect:
  goodput_gbps: {min: 38.5}
  failover_us: {max: 100}
