# 127 hosts send 2 MB each to one. The wire allows 20,790 us.
fabric: {kind: fat-tree, k: 8, host_rate: 100Gbps, link_rate: 100Gbps, buffer: 892250, ecn: [37350, 145250]}
workload:
  - {pattern: incast, to: h33, size: 2MB}
expect:
  messages_delivered: 127
  duration_us: {min: 20780, max: 21200}
  sent_per_needed: {max: 1.03}
  queue_pairs_max: {max: 256}
