# Two senders at a higher priority fill the link into h0 for six times peer_timeout.
fabric: {leaves: 1, spines: 0, hosts_per_leaf: 4, host_rate: 100Mbps}
transport: {peer_timeout: 100ms}
workload:
  - {from: h1, to: h0, size: 512KiB, count: 8, depth: 8, priority: 5}
  - {from: h2, to: h0, size: 512KiB, count: 8, depth: 8, priority: 5}
  - {from: h3, to: h0, size: 100KB, start: 20ms}
expect: {messages_delivered: 17}
