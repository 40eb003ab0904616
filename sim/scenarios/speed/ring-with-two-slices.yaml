# Each rank has only two messages open, so one that ends late stops the ring. The best RC gives 388.
payload: none
fabric: {leaves: 2, hosts_per_leaf: 8, spines: 8, host_rate: 400Gbps, link_rate: 400Gbps}
workload: [{collective: all-reduce, size: 16MiB, count: 2}]
expect: {bus_gbps: {min: 360}}
