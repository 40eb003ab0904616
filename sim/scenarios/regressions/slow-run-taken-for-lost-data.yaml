# A long run filled from its top, so the lowest chunk stayed missing and repairs seemed to be in vain.
seed: 28225
limit: 426ms
fabric:
  kind: file
  mtu: 256
  file: |
    9 5 8
    4 5 6 7 8
    0 6 40Gbps 175ns 0
    1 6 40Gbps 1us 0
    2 4 40Gbps 1us 0
    3 8 40Gbps 1us 0
    5 4 10Gbps 1us 0.01
    6 5 40Gbps 1us 0
    7 4 40Gbps 1us 0
    8 7 40Gbps 1us 0
transport: {paths: 1, peer_timeout: 30ms, transmissions: 1}
workload:
  - {from: h2, to: h0, size: 1037388}
