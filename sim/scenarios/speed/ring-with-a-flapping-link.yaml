# Each path has a datagram or two in flight, so only the other paths can show that one is lost.
hosts: {cost: typical, cores: 2}
fabric: {leaves: 2, hosts_per_leaf: 8, spines: 8, host_rate: 400Gbps, link_rate: 400Gbps}
workload:
  - {collective: all-reduce, size: 2MiB, count: 2, order: shuffled}
faults:
  - {kind: flap, link: leaf0-spine1, period: 300us}
expect:
  collective_us: {max: 330}
