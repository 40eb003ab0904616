# Repairs are copied, by cores that take time over it.
hosts: {cost: typical, cores: 2}
fabric: {leaves: 2, spines: 4, host_rate: 400Gbps, link_rate: 400Gbps}
workload: [{from: h0, to: h1, size: 1MiB, count: 128, depth: 8}]
faults: [{kind: loss, link: "leaf0-spine*", probability: 1%}]
expect: {goodput_gbps: {min: 300}}
