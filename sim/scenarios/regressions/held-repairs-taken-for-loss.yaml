# Another peer keeps the receiver's one served operation busy, so it has no room for these segments.
seed: 468338
limit: 1.113s
fabric: {leaves: 4, spines: 1, link_delay: 37967ns, mtu: 256}
transport: {paths: 1, peer_timeout: 87ms, buffers: 49, served: 1}
workload:
  - {from: h0, to: h3, size: 0, count: 369, depth: 108, op: read, receives: roomy}
  - {from: h2, to: h3, size: 1KiB, count: 2, depth: 2, op: write-imm, receives: roomy}
