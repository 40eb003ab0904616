# Every route grows by 20 us while two senders share the receiver.
limit: 1s
fabric: {kind: leaf-spine, leaves: 3, spines: 4, hosts_per_leaf: 2, host_rate: 100Gbps, link_rate: 100Gbps}
workload: [{from: h2, to: h0, size: 1MiB, count: 24, depth: 8},{from: h4, to: h0, size: 1MiB, count: 24, depth: 8}]
faults: [{kind: delay, link: "leaf0-spine*", delay: 20us, at: 300us}]
expect:
  goodput_gbps: {min: 80}
