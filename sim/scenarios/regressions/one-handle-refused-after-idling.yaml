# The connection is packed away during the pause, and the NIC then refuses one of its 27 handles.
seed: 607123
limit: 5.66s
fabric: {kind: fat-tree, k: 4}
transport: {paths: 27, peer_timeout: 100ms}
workload:
  - {from: h7, to: h3, size: 0, op: fetch-add}
faults:
  - {kind: refuse, node: "h*", probability: 3%}
  - {kind: pause, node: "h*", until: 5455543452ns}
