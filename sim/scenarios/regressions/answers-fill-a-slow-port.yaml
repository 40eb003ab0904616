# Copies of reports piled up in a host's own port, until a peer was given up.
seed: 36382
limit: 831ms
fabric: {kind: rails, servers: 3, rails: 2, spines: 1, host_rate: 10Mbps, mtu: 512}
transport: {paths: 61, peer_timeout: 459ms, slots: 2}
workload:
  - {from: h5, to: h4, size: 0, receives: roomy}
  - {from: h1, to: h3, size: 17271, receives: roomy}
  - {from: h2, to: h1, size: 16979, receives: roomy}
  - {from: h0, to: h2, size: 536, receives: roomy}
  - {from: h1, to: h3, size: 0, receives: roomy}
  - {from: h5, to: h1, size: 0, receives: roomy}
  - {from: h4, to: h2, size: 0, receives: roomy}
