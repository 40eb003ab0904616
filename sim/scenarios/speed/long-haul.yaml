# A gibibyte over 1 ms each way, from a standing start.
payload: none
fabric: {leaves: 2, spines: 2, host_rate: 400Gbps, link_rate: 400Gbps, buffer: 32MiB}
workload: [{from: h0, to: h1, size: 4MiB, count: 256, depth: 64}]
faults: [{kind: delay, link: "leaf0-spine*", delay: 1ms}]
expect: {goodput_gbps: {min: 280}, sent_per_needed: {max: 1.05}}
