# The first full datagram is timed across a pause of the whole job, which must not become the
# path's round trip.
seed: 1520
limit: 1.919s
fabric: {spines: 3, host_rate: 1Gbps, link_rate: 1Gbps, mtu: 1024}
transport: {placement: copy, peer_timeout: 31ms, lanes: 1, lane_depth: 1}
workload:
  - {from: h0, to: h1, size: 0}
  - {from: h1, to: h0, size: 16765}
  - {from: h1, to: h0, size: 2KiB, op: read, priority: 2}
faults:
  - {kind: pause, node: "h*", at: 94654ns, until: 1714443954ns}
