# Thousands of messages are on their way at once, each with an announcement and a grant.
fabric: {leaves: 2, spines: 2, host_rate: 100Gbps, link_rate: 100Gbps, buffer: 32MiB}
workload: [{from: h0, to: h1, size: 9000, count: 20000, depth: 4096}]
faults: [{kind: delay, link: "leaf0-spine*", delay: 1ms}]
expect: {goodput_gbps: {min: 65}, sent_per_needed: {max: 1.01}}
