# Every pool and queue is as small as it can be, and packets are lost. Each operation still ends.
fabric: {routing: pinned}
transport: {lanes: 1, lane_depth: 1, slots: 1, shared_depth: 2, send_depth: 4, buffers: 0,
            served: 1, transmissions: 1}
workload:
  - {from: h0, to: h1, op: [send, write, read, write-imm], size: [40KiB, 9, 5000], count: 24, depth: 8}
  - {from: h1, to: h0, op: read, size: 20KiB, count: 8, depth: 8}
faults:
  - {kind: loss, node: leaf0, probability: 2%}
expect:
  messages_delivered: 32
