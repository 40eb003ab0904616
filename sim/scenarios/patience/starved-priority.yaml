# Bulk at a higher priority fills h0's link for six times peer_timeout. The other flows wait.
fabric: {leaves: 1, spines: 0, hosts_per_leaf: 3, host_rate: 100Mbps}
transport: {peer_timeout: 100ms}
workload:
  - {from: h0, to: h1, size: 512KiB, count: 15, depth: 8, priority: 2}
  - {from: h0, to: h2, size: 100KB, start: 20ms}
  - {from: h2, to: h0, op: read, size: 100KB, start: 20ms, priority: 1}
expect: {messages_delivered: 17}
