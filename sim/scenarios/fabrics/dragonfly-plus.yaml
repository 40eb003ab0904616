# Every host of a dragonfly+ sends to the next while one of the long links loses packets.
fabric: {kind: file, file: dragonfly-plus.txt}
workload:
  - {pattern: ring, size: 256KiB, count: 4, depth: 2}
faults:
  - {kind: loss, link: s27-s33, probability: 2%}
expect:
  messages_delivered: 96
  duration_us: {max: 400}
