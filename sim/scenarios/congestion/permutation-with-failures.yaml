# A spine dies and one link turns lossy while the permutation runs.
fabric: {kind: fat-tree, k: 8, host_rate: 100Gbps, link_rate: 100Gbps, buffer: 892250, ecn: [37350, 145250]}
workload:
  - {pattern: permutation, size: 2MB}
faults:
  - {kind: down, node: spine3, at: 40us}
  - {kind: loss, link: leaf0-agg0, probability: 2%}
expect:
  messages_delivered: 128
  flow_max_us: {max: 330}
