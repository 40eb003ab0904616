# The receiver's queue drops the end of every burst of the MTU search.
seed: 3811
limit: 307ms
fabric: {spines: 1}
transport: {paths: 1, peer_timeout: 129ms, shared_depth: 2, idle_after: 4017ns}
workload:
  - {from: h0, to: h1, size: 644}
faults:
  - {kind: mtu, link: h1-leaf1, mtu: 644}
