# Each sender has eight chunks, and none may sleep on while the link is idle.
limit: 1s
fabric: {kind: leaf-spine, leaves: 8, spines: 4, hosts_per_leaf: 8, host_rate: 100Gbps, link_rate: 100Gbps}
workload: [{pattern: incast, to: h0, size: 32KB}]
expect:
  flow_max_us: {max: 330}
