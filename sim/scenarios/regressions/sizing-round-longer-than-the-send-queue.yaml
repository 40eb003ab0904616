# A round of the MTU search has eight datagrams, and the send queue takes four.
limit: 307ms
fabric: {spines: 1}
transport: {paths: 1, send_depth: 4}
workload:
  - {from: h0, to: h1, size: 1044}
faults:
  - {kind: mtu, node: "spine*", mtu: 1067}
