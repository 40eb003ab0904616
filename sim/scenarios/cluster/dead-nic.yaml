# Two NICs a host. One dies for good, and the transfer goes on over the other.
fabric: {planes: 2, leaves: 2, spines: 2, host_rate: 100Gbps, link_rate: 100Gbps}
workload: [{from: h0, to: h1, size: 1MiB, count: 100, depth: 8}]
faults: [{kind: down, link: h1-leaf1, at: 2ms}]
expect: {messages_delivered: 100, goodput_gbps: {min: 102, max: 196}}
