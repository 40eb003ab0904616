# Two hosts at opposite points of a torus have 24 shortest routes. A link on a quarter of them fails.
fabric: {kind: file, file: torus.txt}
workload:
  - {from: h0, to: h10, size: 1MiB, count: 16, depth: 4}
  - {pattern: permutation, size: 256KiB}
faults:
  - {kind: down, link: s16-s17, at: 300us}
expect:
  messages_delivered: 32
  duration_us: {max: 3000}
