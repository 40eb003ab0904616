# The wire allows about 166 us.
payload: none
fabric: {leaves: 8, hosts_per_leaf: 4, spines: 4, host_rate: 400Gbps, link_rate: 400Gbps}
workload: [{pattern: all-to-all, size: 256KiB}]
expect: {duration_us: {max: 183}}
