# The switches route round a dead spine after 2 ms, so even one RC queue pair finishes.
fabric: {leaves: 2, spines: 2, host_rate: 100Gbps, link_rate: 100Gbps, routing: adaptive, reroute: 2ms}
transport: {kind: rc-modern}
workload: [{from: h0, to: h1, op: write, size: 1MiB, count: 100, depth: 8}]
faults: [{kind: down, node: spine0, at: 1ms}]
expect: {messages_delivered: 100}
