# The default settings on 400 Gb/s links, with three hosts sending to one and all to each other.
fabric: {hosts_per_leaf: 2, host_rate: 400Gbps, link_rate: 400Gbps}
workload:
  - {pattern: incast, to: h0, size: 1MiB, count: 4, depth: 4}
  - {pattern: all-to-all, size: 1MiB}
expect:
  messages_delivered: 24
