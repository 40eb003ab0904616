# A slice that ends late holds up the whole ring. The best RC gets 390 Gb/s.
payload: none
fabric: {leaves: 2, hosts_per_leaf: 8, spines: 8, host_rate: 400Gbps, link_rate: 400Gbps}
workload: [{collective: all-reduce, size: 32MiB, order: shuffled}]
expect: {bus_gbps: {min: 360}}
