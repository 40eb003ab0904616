# The search for the MTU must not wait for a port that is down.
seed: 11776
limit: 307ms
fabric: {spines: 1, hosts_per_leaf: 2, planes: 2}
transport: {paths: 2, peer_timeout: 126ms}
workload:
  - {from: h0, to: h3, size: 235, op: read}
faults:
  - {kind: down, link: p1.leaf1-h3}
  - {kind: mtu, link: h0-leaf0, mtu: 256}
