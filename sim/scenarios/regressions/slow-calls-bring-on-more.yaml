# Address handles take a seventh of the peer timeout. Lifelines and new flow labels must leave the
# endpoint time to answer, or its peer makes more of them.
seed: 181938
limit: 423ms
hosts: {per_datagram: 1526ns, copy_rate: 80Gbps, control_call: 100us, cores: 2, entropy: none}
fabric:
  kind: file
  mtu: 256
  routing: pinned
  file: |
    5 3 8
    2 3 4
    0 2 40Gbps 1us 0
    1 3 25Gbps 1us 0
    3 2 25Gbps 1us 0
    4 2 25Gbps 1us 0
    3 2 25Gbps 1us 0
    4 3 40Gbps 1us 0
    4 3 25Gbps 1us 0.01
    3 2 25Gbps 1us 0
transport: {paths: 1, placement: reverse, peer_timeout: 734432ns, lanes: 8, lane_depth: 2, slots: 9, shared_depth: 2, send_depth: 6, buffers: 1, served: 7, transmissions: 1, idle_after: 1us}
workload:
  - {from: h0, to: h1, size: [1791, 16KiB, 12KiB, 16449, 16KiB, 0], count: 3, start: 152ns, receives: guarded}
  - {collective: all-to-all, size: 1624, hosts: [h0, h1], order: listed, slice: 480, start: 152ns, priority: 4}
faults:
  - {kind: flap, link: s2-h0, one_way: true, period: 408193ns, duty: 25%, at: 6219ns, until: 10349ns}
  - {kind: pause, node: h0, until: 12068ns}
  - {kind: reorder, link: s2-s3, probability: 1%, delay: 17402ns, at: 18654ns, until: 205823ns}
  - {kind: refuse, node: h0, probability: 0.2%, until: 174312ns}
  - {kind: loss, node: "s*", probability: 0.2%, at: 11021ns, until: 14992ns}
  - {kind: refuse, node: h1, probability: 50%, until: 174312ns}
expect:
  messages_failed: {min: 0}
