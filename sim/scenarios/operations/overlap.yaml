# Three hosts write and read the same bytes of a fourth, through loss, duplicates and reordering.
fabric: {leaves: 2, spines: 4, hosts_per_leaf: 2, routing: pinned}
workload:
  - {from: h0, to: h3, op: write, overlap: true, size: [200000, 1, 4097, 64], count: 80, depth: 4}
  - {from: h1, to: h3, op: [write-imm, read, write, send], overlap: true, size: [70001, 8, 20000], count: 96, depth: 8}
  - {from: h2, to: h3, op: read, overlap: true, size: [100000, 65], count: 80, depth: 2}
faults:
  - {kind: loss, link: "leaf0-spine*", probability: 1%}
  - {kind: duplicate, link: "spine*-leaf1", probability: 1%}
  - {kind: reorder, link: h3-leaf1, probability: 2%, delay: 10us}
expect:
  messages_delivered: 256
  bytes_wrong: 0
