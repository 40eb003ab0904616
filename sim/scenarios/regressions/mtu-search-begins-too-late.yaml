# A pause inflates the probe timeout, and then the route's MTU shrinks.
seed: 806056
limit: 362ms
fabric: {spines: 1, link_delay: 7981ns}
transport: {paths: 1, peer_timeout: 182ms, idle_after: 121608ns}
workload:
  - {from: h0, to: h1, size: 232, count: 8, depth: 4, receives: guarded}
faults:
  - {kind: mtu, link: spine0-leaf1, mtu: 256, at: 162988ns}
  - {kind: pause, node: h0, at: 39.21us, until: 11559149ns}
