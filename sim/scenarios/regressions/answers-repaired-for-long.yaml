# The stream of answers makes many repairs, for longer than peer_timeout. The same side's idle
# stream of requests must not take them for its own, made in vain.
fabric: {routing: pinned}
transport: {peer_timeout: 2ms}
workload:
  - {from: h0, to: h1, op: read, size: 1MiB, count: 24, depth: 2}
faults:
  - {kind: loss, link: "leaf1-spine*", one_way: true, probability: 3%}
