# A port fails, and after a pause of over four seconds an old echo of its path seems recent.
seed: 803129
limit: 6.757s
fabric: {kind: fat-tree, k: 6, planes: 2}
transport: {paths: 3, peer_timeout: 129ms}
workload:
  - {from: h0, to: h53, size: 0}
  - {from: h53, to: h0, size: 17246, count: 2, receives: guarded}
faults:
  - {kind: break, node: h0, probability: 50%, until: 716788ns}
  - {kind: down, link: p1.leaf17-h53, at: 97857ns}
  - {kind: pause, node: h0, at: 55999ns, until: 6543497366ns}
  - {kind: pause, node: "h*", at: 172416ns, until: 6543497366ns}
