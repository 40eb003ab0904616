# The example controller holds an incast at the marking range too.
fabric: {leaves: 2, hosts_per_leaf: 3}
transport: {controller: dctcp}
workload:
  - {pattern: incast, to: h0, size: 1MiB, count: 8, depth: 4}
expect:
  goodput_gbps: {min: 38}
  switch_drops: 0
