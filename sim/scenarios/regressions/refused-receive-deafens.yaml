# A NIC refuses a receive now and then. The shared queue must post on, and not wait for a reset.
seed: 492131
limit: 390ms
fabric:
  kind: file
  mtu: 512
  file: |
    Nodes 2
    Tiers 2
    Podsize 2
    Tier 0
    Downlink_speed_Gbps 400
    Downlink_Latency_ns 0
    Switch_Latency_ns 695
    Bundle 1
    Radix_Down 1
    Radix_Up 3
    Tier 1
    Downlink_speed_Gbps 40
    Downlink_Latency_ns 0
    Switch_Latency_ns 463
    Bundle 1
    Radix_Down 2
    Queue_Down 8090134
transport: {paths: 46, placement: copy, peer_timeout: 23ms, lanes: 12, shared_depth: 64, buffers: 8, transmissions: 32}
workload:
  - {from: h0, to: h1, size: 6022, priority: 1, receives: roomy}
  - {from: h0, to: h1, size: 0, count: 2, op: read, priority: 4, receives: guarded}
  - {from: h0, to: h1, size: 128, count: 13, depth: 10}
  - {from: h0, to: h1, size: 0, count: 21, depth: 4, start: 492ns, op: [read, write, read], receives: guarded}
  - {from: h0, to: h1, size: [468, 14161, 3320], count: 5, depth: 5, start: 54628ns, op: [write-imm, write-imm, read], priority: 1, receives: roomy}
  - {from: h0, to: h1, size: [548, 7392, 65, 12672], count: 4, op: read, priority: 6, receives: roomy}
faults:
  - {kind: refuse, node: h0, probability: 1%, at: 34083ns}
  - {kind: break, node: h0, probability: 3%, at: 36212ns}
  - {kind: refuse, node: h0, probability: 1%}
