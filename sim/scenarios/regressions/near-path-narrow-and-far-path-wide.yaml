# The only path that carries full datagrams is left out as slow, and must be taken back.
seed: 42290
limit: 311ms
fabric: {spines: 3, routing: pinned}
workload:
  - {from: h0, to: h1, size: 240, count: 2}
faults:
  - {kind: down, link: "*-spine0"}
  - {kind: delay, link: "spine1-*", delay: 98539ns}
  - {kind: mtu, link: spine2-leaf0, mtu: 256}
