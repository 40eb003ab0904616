# The receiving process stops for 10 ms, with small and large messages open. Nothing is sent twice.
fabric: {routing: pinned}
workload:
  - {from: h0, to: h1, size: [64, 9000, 1MiB], count: 150, depth: 30}
faults:
  - {kind: pause, node: h1, at: 500us, until: 10500us}
expect:
  sent_per_needed: 1
