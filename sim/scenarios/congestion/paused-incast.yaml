# The receiver of an incast stops for 5 ms, which its senders' pauses must not multiply.
limit: 1s
fabric: {kind: leaf-spine, leaves: 8, spines: 4, hosts_per_leaf: 8, host_rate: 100Gbps, link_rate: 100Gbps}
workload: [{pattern: incast, to: h0, size: 512KB}]
faults: [{kind: pause, node: h0, at: 20us, until: 5020us}]
expect:
  flow_max_us: {max: 8000}
