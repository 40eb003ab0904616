# Both NICs refuse posts and break queue pairs for a while. Nothing fails, and the speed returns.
fabric: {routing: pinned}
workload:
  - {size: [1MiB, 100], count: 32, depth: 4}
faults:
  - {kind: refuse, node: "h*", probability: 1%, at: 200us, until: 2ms}
  - {kind: break, node: "h*", probability: 1%, at: 1ms, until: 3ms}
expect:
  messages_delivered: 32
  sent_per_needed: {min: 1.001}
  duration_us: {max: 8000}
