# Eight senders that have timed no path yet probe over one link of 10 Mb/s.
seed: 309746
limit: 1.239s
fabric:
  kind: file
  mtu: 256
  file: |
    9 3 8
    0 1 2
    3 2 400Gbps 1us 0
    4 0 400Gbps 1us 0
    5 0 400Gbps 1us 0
    6 2 400Gbps 1us 0
    7 1 400Gbps 1us 0
    8 0 400Gbps 1us 0
    1 0 400Gbps 35.94us 0
    2 0 10Mbps 1us 0
transport: {paths: 57, peer_timeout: 488ms}
workload:
  - {from: h3, to: h4, size: 0}
  - {from: h6, to: h8, size: 258, receives: roomy}
  - {from: h6, to: h4, size: 10895, receives: roomy}
  - {from: h8, to: h3, size: 12015, receive_delay: 397ns, receives: roomy}
faults:
  - {kind: restart, node: h6, until: 4715445ns}
