# Every probe that waited in a slow link drew several reports, which made the next ones wait.
seed: 17033
limit: 283ms
fabric: {kind: fat-tree, k: 4, link_rate: 10Mbps, mtu: 256}
transport: {paths: 8, peer_timeout: 13988269ns}
workload:
  - {from: h0, to: h15, size: 0, priority: 5, receives: guarded}
  - {from: h0, to: h15, size: 0, count: 2, receives: guarded}
expect:
  messages_failed: {min: 0}
