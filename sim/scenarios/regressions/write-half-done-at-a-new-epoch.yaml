# A write is half done when its stream begins again for a smaller MTU. Another connection's read
# of that range must go on waiting for it.
seed: 14145
limit: 2.067s
fabric: {kind: hypercube, hosts_per_leaf: 2, dimensions: 2, host_rate: 10Gbps, link_rate: 10Gbps, buffer: 7373850, ecn: [11, 33556], mtu: 2048, routing: spray}
transport: {paths: 4, placement: reverse, peer_timeout: 127ms, lanes: 4, shared_depth: 64, buffers: 8, transmissions: 49, answers_first: true}
workload:
  - {from: h0, to: h7, size: [2237, 19210, 2029, 16448, 16448, 16678], count: 4, depth: 8, start: 81553ns, op: read, overlap: true, receives: guarded}
  - {from: h7, to: h0, size: [2KiB, 1168, 2047, 10, 2037, 994], count: 14, depth: 8, op: [read, read], overlap: true}
  - {from: h0, to: h7, size: [34KiB, 8232, 21, 16449, 16448, 26092], depth: 64, op: [write, read, write], overlap: true}
faults:
  - {kind: corrupt, link: leaf3-h7, one_way: true, probability: 20%, at: 89357ns, until: 319.93us}
  - {kind: rate, link: leaf0-h0, rate: 100Mbps, until: 42704ns}
  - {kind: rate, link: leaf2-leaf0, rate: 1Gbps, at: 35961ns, until: 45944ns}
  - {kind: down, link: leaf1-leaf3, one_way: true, at: 10.82us, until: 143685ns}
  - {kind: refuse, node: h0, probability: 1%, at: 25.78us, until: 69.93us}
  - {kind: mtu, node: h0, one_way: true, mtu: 389, at: 119641ns}
