# A write's last segment and the probe for it are lost. Its receiver, which others wait for, keeps
# reporting, and that must not put off the next probe.
seed: 102801
limit: 720ms
hosts: {per_datagram: 24ns}
fabric: {hosts_per_leaf: 2, link_delay: 68ns, mtu: 512, routing: adaptive}
transport: {paths: 36, lanes: 8, shared_depth: 64, encrypt: true, idle_after: 1013ns}
workload:
  - {from: h3, to: h1, size: [0, 0, 448, 17916], count: 4, depth: 4, op: write, overlap: true}
  - {from: h3, to: h2, size: 0, start: 305ns, receives: roomy}
  - {from: h3, to: h1, size: [0, 16385], count: 3, depth: 2, op: [read, write, write], overlap: true}
  - {from: h3, to: h1, size: 1480, count: 4, depth: 3, start: 305ns, op: read, overlap: true, receives: roomy}
  - {from: h3, to: h1, size: 212, count: 2, depth: 2, start: 305ns, op: read, overlap: true, receives: roomy}
  - {from: h3, to: h1, size: 464, count: 4, depth: 4, op: [write, read, write, read], overlap: true, receives: guarded}
faults:
  - {kind: down, link: spine0-leaf0, one_way: true}
