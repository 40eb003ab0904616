# The link flaps faster than a full datagram crosses it, so it carries probes but no chunk.
seed: 1524
limit: 237ms
fabric: {spines: 3, host_rate: 100Gbps, link_rate: 10Gbps, link_delay: 1.9us, routing: pinned}
transport: {placement: copy, peer_timeout: 2688359ns, buffers: 8}
workload:
  - {from: h0, to: h1, size: 108796, count: 4}
faults:
  - {kind: flap, link: "leaf*-spine2", period: 15509ns}
