# Both hosts' rounds keep step, and each host's own new label comes just before the one that its peer needs.
seed: 658823
limit: 220ms
fabric: {spines: 2, link_delay: 14407ns}
transport: {paths: 1, idle_after: 20.52us}
workload:
  - {from: h0, to: h1, size: 0, receives: roomy}
  - {from: h0, to: h1, size: 0, receives: roomy}
  - {from: h1, to: h0, size: 0, receives: guarded}
  - {from: h0, to: h1, size: 0, receives: guarded}
faults:
  - {kind: down, link: spine0-leaf1}
