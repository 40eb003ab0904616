# Many paths reorder more segments than the tiny pool can park; the sender must be held back.
seed: 1003268
limit: 230ms
fabric: {spines: 2, link_rate: 1Gbps, mtu: 512, routing: spray}
transport: {paths: 64, buffers: 16}
workload:
  - {from: h0, to: h1, size: 3936, count: 30, depth: 14}
expect:
  sent_per_needed: {max: 1.2}
