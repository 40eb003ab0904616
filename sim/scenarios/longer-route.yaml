# Every route grows by 50 us in mid-transfer, which must not be taken for a queue for long.
fabric: {routing: pinned}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 64, depth: 8}
faults:
  - {kind: delay, link: "leaf0-spine*", delay: 50us, at: 3ms}
expect:
  goodput_gbps: {min: 34}
