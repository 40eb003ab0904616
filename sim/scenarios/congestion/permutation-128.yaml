# 128 hosts each send 2 MB to another. The wire allows about 172 us.
fabric: {kind: fat-tree, k: 8, host_rate: 100Gbps, link_rate: 100Gbps, buffer: 892250, ecn: [37350, 145250]}
workload:
  - {pattern: permutation, size: 2MB}
expect:
  messages_delivered: 128
  flow_max_us: {min: 168, max: 215}
  in_place_percent: {min: 80}
