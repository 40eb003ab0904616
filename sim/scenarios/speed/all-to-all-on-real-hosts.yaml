# Each host sends and receives at its port's rate, which takes both of its cores. The best RC gives 369.
payload: none
hosts: {cost: typical, cores: 2}
fabric: {leaves: 2, hosts_per_leaf: 8, spines: 8, host_rate: 400Gbps, link_rate: 400Gbps}
workload: [{collective: all-to-all, size: 4MiB, order: shuffled, count: 2}]
expect: {bus_gbps: {min: 340}, sent_per_needed: {max: 1}}
