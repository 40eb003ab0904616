# Duplicates make repairs look needless. A lane must still be realigned at once after a loss.
fabric: {routing: pinned}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 64, depth: 8}
faults:
  - {kind: loss, link: "leaf0-spine*", probability: 1%}
  - {kind: duplicate, link: "spine*-leaf1", probability: 1%}
expect:
  goodput_gbps: {min: 37.5}
  in_place_percent: {min: 82}
