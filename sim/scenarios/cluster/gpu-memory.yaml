# Buffers in a GPU. Chunks land there directly, and what loss misplaces is moved by copies that finish late.
hosts: {cost: typical, memory: gpu}
fabric: {host_rate: 100Gbps, link_rate: 100Gbps}
workload: [{size: 1MiB, count: 32, depth: 8}]
faults: [{kind: loss, link: "leaf0-spine*", probability: 0.1%}]
expect: {messages_delivered: 32, goodput_gbps: {min: 85}}
