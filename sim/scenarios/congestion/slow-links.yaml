# Links 20,000 times slower than the host's own: its rate must not set the first window.
fabric: {routing: pinned, link_rate: 2Mbps, buffer: 256KB}
limit: 100s
workload:
  - {from: h0, to: h1, size: 1MiB, count: 4, depth: 4}
expect:
  switch_drops: 0
