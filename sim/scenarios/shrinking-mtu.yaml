# The MTU shrinks twice in mid-transfer, the first time in one direction only.
fabric: {spines: 2}
workload:
  - {from: h0, to: h1, op: [send, write, read], size: [3000, 300KB], count: 60, depth: 4}
  - {from: h1, to: h0, size: 64KiB, count: 10, start: 1s}
faults:
  - {kind: mtu, link: h0-leaf0, one_way: true, mtu: 2048, at: 300us}
  - {kind: mtu, link: leaf1-h1, mtu: 600, at: 1000050us}
expect: {messages_delivered: 70}
