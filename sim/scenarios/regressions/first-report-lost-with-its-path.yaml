# The path of the reports dies before a connection has timed its data. The report that comes another
# way must not be taken for a round trip, or every later timeout takes milliseconds.
seed: 755
fabric: {hosts_per_leaf: 2, routing: pinned}
transport: {peer_timeout: 4ms, paths: 16, idle_after: 500us}
workload:
  - {from: h0, to: h2, op: [write-imm, send], size: [5000, 64], count: 300, start: 5ms}
  - {from: h0, to: h2, op: [read, write-imm], size: [20000, 100], count: 300, depth: 2}
faults:
  - {kind: down, node: spine0, at: 5342us}
expect:
  message_max_us: {max: 3500}
