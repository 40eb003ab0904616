# All four thin paths are needed, and one of them is 100 us longer.
fabric: {link_rate: 10Gbps, routing: pinned}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 64, depth: 8}
faults:
  - {kind: delay, link: leaf0-spine1, delay: 100us}
expect:
  goodput_gbps: {min: 36.5}
