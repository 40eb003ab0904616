# Spraying lets the short last part of every report overtake the others.
seed: 638
limit: 282ms
fabric: {spines: 2, host_rate: 100Gbps, link_rate: 10Gbps, link_delay: 32523ns, mtu: 256, routing: spray}
transport: {paths: 64, peer_timeout: 117ms, buffers: 64}
workload:
  - {from: h0, to: h1, size: 6342, count: 3, depth: 3, receive_delay: 12712ns}
