# The search for the MTU must not wait for a port that is down.
seed: 27880
limit: 307ms
fabric: {spines: 1, hosts_per_leaf: 3, planes: 3}
transport: {paths: 3, peer_timeout: 165ms}
workload:
  - {from: h0, to: h5, size: 340, op: write}
faults:
  - {kind: down, link: p2.leaf0-h0}
  - {kind: mtu, node: h5, mtu: 378}
