# A starved connection learns a probe timeout that is longer than the peer timeout.
seed: 6445
limit: 27.467s
fabric:
  kind: file
  ecn: [6, 31]
  mtu: 256
  file: |
    9 3 7
    0 1 2
    3 0 10Mbps 1us 0
    4 2 10Mbps 24997ns 0
    5 0 10Mbps 227ns 0
    6 0 10Mbps 24997ns 0
    7 2 10Mbps 24997ns 0
    8 2 10Mbps 24997ns 0
    2 0 40Gbps 24997ns 0
transport: {paths: 42, peer_timeout: 458ms, slots: 24}
workload:
  - {from: h3, to: h5, size: 1311670, start: 4235042ns, op: write-imm, priority: 7, receives: roomy}
  - {from: h7, to: h5, size: 5967, start: 14602451ns, op: read, receives: roomy}
