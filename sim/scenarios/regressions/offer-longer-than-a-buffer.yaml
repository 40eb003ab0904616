# A connection request names 32 addresses, which takes more datagrams than the switch can hold.
fabric: {spines: 32, link_rate: 1Gbps, buffer: 400, mtu: 256, routing: pinned}
workload:
  - {from: h0, to: h1, size: 0}
