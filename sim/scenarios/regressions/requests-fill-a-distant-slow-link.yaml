# Requests and first probes were repeated faster than a slow link beyond the first switch took them.
seed: 126690
limit: 315ms
fabric: {spines: 1, link_rate: 10Mbps, mtu: 1024}
transport: {paths: 10, peer_timeout: 1.284s}
workload:
  - {from: h0, to: h1, size: 0}
  - {from: h0, to: h1, size: 0, priority: 4}
  - {from: h0, to: h1, size: 0, priority: 3}
  - {from: h0, to: h1, size: 0, priority: 2}
