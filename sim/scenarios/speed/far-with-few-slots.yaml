# The path holds 4,000 datagrams, and the NIC only 512 slots.
fabric: {spines: 2, routing: pinned, buffer: 8MiB, mtu: 1024}
transport: {lane_depth: 128, slots: 512}
workload: [{from: h0, to: h1, size: 1MiB, count: 48, depth: 16}]
faults: [{kind: delay, link: "leaf0-spine*", delay: 400us}]
expect: {goodput_gbps: {min: 26}, in_place_percent: {min: 99}}
