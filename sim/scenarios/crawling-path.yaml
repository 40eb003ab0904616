# One path is 400 times slower than the others, and must not hold up their messages.
fabric: {routing: pinned}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 64, depth: 8}
faults:
  - {kind: rate, link: leaf0-spine1, rate: 100Mbps}
expect:
  goodput_gbps: {min: 38}
