# One flow between hosts that pay for their work. The best RC gets 391.5 Gb/s.
payload: none
hosts: {cost: typical, cores: 2}
fabric: {leaves: 2, spines: 4, host_rate: 400Gbps, link_rate: 400Gbps}
workload: [{from: h0, to: h1, size: 1MiB, count: 128, depth: 8}]
expect: {goodput_gbps: {min: 372}}
