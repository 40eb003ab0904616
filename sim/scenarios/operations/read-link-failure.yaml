# The answers to reads leave a dead link, and come back to it.
fabric: {leaves: 2, spines: 4, link_rate: 20Gbps, routing: pinned}
workload:
  - {from: h0, to: h1, op: read, size: 1MiB, count: 24, depth: 8}
faults:
  - {kind: down, link: leaf1-spine1, at: 1ms, until: 3ms}
expect:
  goodput_gbps: {min: 37}
  failover_us: {min: 1, max: 200}
  reuse_us: {max: 1000}
  sent_per_needed: {min: 1.0001, max: 1.02}
