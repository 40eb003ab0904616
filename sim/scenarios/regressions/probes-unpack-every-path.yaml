# Each probe to a connection that was packed away made 64 address handles, and stalled its host.
seed: 7206
fabric:
  kind: file
  file: |
    3 1 2
    0
    1 0 100Gbps 1us 0
    2 0 100Gbps 1us 0
transport: {paths: 64, peer_timeout: 31ms, lanes: 11, shared_depth: 13, idle_after: 2.49us}
workload:
  - {from: h2, to: h1, size: 0}
  - {from: h1, to: h2, size: 0, op: read}
  - {from: h2, to: h1, size: 0, op: read}
  - {from: h2, to: h1, size: 0}
  - {from: h2, to: h1, size: 0, op: read}
  - {from: h1, to: h2, size: 0, op: read}
  - {from: h2, to: h1, size: 0, op: read}
  - {from: h1, to: h2, size: 0}
  - {from: h1, to: h2, size: 0}
  - {from: h1, to: h2, size: 17117, op: read}
