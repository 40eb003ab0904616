# Short messages must not overflow the switch before they count as senders.
fabric: {leaves: 2, hosts_per_leaf: 16, spines: 16, host_rate: 400Gbps, link_rate: 400Gbps}
workload: [{pattern: incast, to: h0, size: 16KiB, count: 32, depth: 8}]
expect: {message_p99_us: {max: 130}, sent_per_needed: {max: 1.1}}
