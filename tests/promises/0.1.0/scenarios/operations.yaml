# A fat tree, every operation and every pattern.
fabric: {kind: fat-tree, k: 4, routing: spray}
transport: {placement: scatter, controller: dctcp}
workload:
  - {from: h0, to: h9, op: [send, write, write-imm, read], size: 20KB, count: 4, overlap: true}
  - {pattern: permutation, size: 1, priority: 7}
  - {pattern: all-to-all, size: 10}
  - {pattern: ring, size: 100}
  - {pattern: incast, to: h0, size: 1000}
faults:
  - {kind: delay, node: agg7, delay: 1us}
expect:
  messages_delivered: 291
  bytes_delivered: 99016
