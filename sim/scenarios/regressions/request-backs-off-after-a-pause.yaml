# All hosts stand still for minutes while a request is open, whose route is dead.
seed: 397231
limit: 147.725s
fabric: {host_rate: 10Mbps, mtu: 2048}
transport: {paths: 1, peer_timeout: 1.625s, lanes: 12, encrypt: true, idle_after: 3615ns}
workload:
  - {from: h0, to: h1, size: 0, op: write, receives: roomy}
  - {from: h0, to: h1, size: 0, receives: guarded}
  - {from: h0, to: h1, size: 0}
faults:
  - {kind: restart, node: h0, until: 64367.2us}
  - {kind: down, link: leaf1-spine1}
  - {kind: pause, node: "h*", at: 77176263ns, until: 145722713563ns}
