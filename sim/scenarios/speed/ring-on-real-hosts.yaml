# Each step of a small ring waits for the hosts' own work. The best RC reaches 138 Gb/s.
hosts: {cost: typical, cores: 2}
fabric: {leaves: 2, hosts_per_leaf: 8, spines: 8, host_rate: 400Gbps, link_rate: 400Gbps}
workload:
  - {collective: all-reduce, size: 1MiB, count: 2}
expect:
  bus_gbps: {min: 131}
