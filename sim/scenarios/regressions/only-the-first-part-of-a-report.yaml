# The buffer holds one datagram, so only the first part of each report gets through.
seed: 172879
limit: 276ms
fabric: {spines: 1, link_rate: 1Gbps, buffer: 350, mtu: 256}
transport: {paths: 24, peer_timeout: 25ms}
workload:
  - {from: h0, to: h1, size: 0, receives: roomy}
faults:
  - {kind: break, node: h0, probability: 100%, until: 572822ns}
