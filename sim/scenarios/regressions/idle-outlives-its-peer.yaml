# With a peer_timeout below the first guess at a path's timeout, an idle connection whose ping had
# no answer was packed away again before it probed, and so outlived its peer for ever.
seed: 20387
limit: 217ms
fabric: {spines: 1}
transport: {paths: 2, peer_timeout: 362989ns, idle_after: 94.14us}
workload:
  - {from: h0, to: h1, size: 0}
  - {from: h1, to: h0, size: 0, start: 794015ns}
  - {from: h0, to: h1, size: 0}
faults:
  - {kind: restart, node: h0, at: 35587ns}
expect:
  messages_failed: {min: 0}
