# Reads take the same zero-copy lanes as sends. The wire allows 39.10.
fabric: {leaves: 2, spines: 4, host_rate: 40Gbps, link_rate: 40Gbps, routing: pinned}
workload:
  - {from: h0, to: h1, op: read, size: 1MiB, count: 64, depth: 8}
expect:
  goodput_gbps: {min: 38.5, max: 39.11}
  in_place_percent: {min: 99}
  sent_per_needed: {min: 1, max: 1.001}
