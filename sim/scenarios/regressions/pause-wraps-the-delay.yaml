# A pause of seconds wraps a one-way delay, which must not become that of the empty path.
seed: 19138
limit: 7.117s
fabric: {kind: fat-tree, k: 4, host_rate: 500Mbps, buffer: 4190}
transport: {paths: 3, peer_timeout: 104ms}
workload:
  - {from: h0, to: h15, size: 3102, count: 14, depth: 8}
  - {from: h1, to: h15, size: 3325}
  - {from: h0, to: h15, size: 16448, count: 2, depth: 2}
faults:
  - {kind: down, node: h0, at: 364268ns, until: 365274ns}
  - {kind: pause, node: h15, until: 6847191274ns}
  - {kind: pause, node: "h*", at: 181874ns, until: 6847191274ns}
  - {kind: pause, node: h0, at: 6847191274ns, until: 6847322796ns}
