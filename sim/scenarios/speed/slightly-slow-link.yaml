# Short messages have no use for a link that takes a third longer. With it dead they reach 73 Gb/s.
fabric: {spines: 4, host_rate: 100Gbps, link_rate: 100Gbps, routing: pinned}
workload:
  - {size: 8KiB, depth: 12, count: 1200}
faults:
  - {kind: rate, link: leaf0-spine1, rate: 12Gbps}
expect:
  goodput_gbps: {min: 70}
