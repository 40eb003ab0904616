# A writer dies in mid-write and restarts. Its new connection must not yield for the old one's stall.
seed: 200998
limit: 338ms
fabric: {spines: 1}
transport: {paths: 22, peer_timeout: 33ms, slots: 6}
workload:
  - {from: h1, to: h0, size: 33124, op: write-imm, overlap: true, priority: 7}
  - {from: h1, to: h0, size: 6481, count: 2, depth: 2, start: 876974ns, op: read, overlap: true, priority: 3, receives: guarded}
  - {from: h1, to: h0, size: 21954, count: 2}
  - {from: h1, to: h0, size: 8, count: 5, depth: 3, op: [write, fetch-add], overlap: true, priority: 2}
faults:
  - {kind: restart, node: h1, at: 14319ns, until: 55176ns}
expect:
  messages_failed: {min: 0, max: 3}
