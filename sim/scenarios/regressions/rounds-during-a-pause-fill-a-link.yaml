# While a host stands still, its peer's rounds could fill a link of 10 Mb/s.
seed: 4652
limit: 680ms
fabric: {spines: 1, link_rate: 10Mbps, mtu: 2048}
transport: {paths: 17, peer_timeout: 1.874s}
workload:
  - {from: h0, to: h1, size: 0, count: 2, receives: guarded}
  - {collective: reduce-scatter, size: 1, hosts: [h0, h1], order: listed, slice: 3652}
faults:
  - {kind: pause, node: h0, until: 40076.8us}
