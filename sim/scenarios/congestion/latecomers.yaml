# Four flows leave one host, each into the queue of those before it.
fabric: {leaves: 2, spines: 4, hosts_per_leaf: 4, host_rate: 100Gbps, link_rate: 100Gbps, routing: ecmp}
workload:
  - {from: h0, to: h4, size: 1MiB, count: 16, depth: 4, start: 0us}
  - {from: h0, to: h5, size: 1MiB, count: 16, depth: 4, start: 100us}
  - {from: h0, to: h6, size: 1MiB, count: 16, depth: 4, start: 200us}
  - {from: h0, to: h7, size: 1MiB, count: 16, depth: 4, start: 300us}
expect:
  goodput_gbps: {min: 95}
  fairness: {min: 0.98}
