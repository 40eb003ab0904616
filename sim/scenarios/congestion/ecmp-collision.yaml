# Four paths on four thin spines, all of which are needed. The hash first leaves some unused.
fabric: {link_rate: 10Gbps}
transport: {paths: 4}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 128, depth: 8}
expect:
  goodput_gbps: {min: 33}
