# A slow link must not be worse than a dead one.
fabric: {leaves: 2, spines: 4, host_rate: 400Gbps, link_rate: 400Gbps, routing: pinned}
workload: [{from: h0, to: h1, size: 256KiB, count: 400, depth: 1}]
faults: [{kind: rate, link: leaf0-spine1, rate: 10Gbps}]
expect: {goodput_gbps: {min: 125}}
