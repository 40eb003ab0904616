# Every route drops packets of over 1400 bytes from the start, and says nothing.
fabric: {spines: 2}
workload:
  - {from: h0, to: h1, size: [100, 3000, 300KB], count: 30, depth: 4}
faults:
  - {kind: mtu, node: "spine*", mtu: 1400}
expect: {messages_delivered: 30}
