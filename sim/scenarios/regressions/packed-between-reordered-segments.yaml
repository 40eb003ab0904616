# Short segments pass long ones, nothing can be parked, and the receiver would pack itself away in between.
seed: 842482
limit: 215ms
fabric: {spines: 3, link_rate: 500Mbps, link_delay: 41549ns, routing: adaptive}
transport: {paths: 1, send_depth: 6, buffers: 0, encrypt: true, idle_after: 3591ns}
workload:
  - {from: h0, to: h1, size: [0, 832], count: 3, depth: 3, receives: roomy}
