# With half of all packets lost, a timeout grew so long that a live peer got only five probes.
seed: 6687
limit: 270ms
fabric:
  kind: file
  mtu: 1024
  routing: spray
  file: |
    Nodes 8
    Tiers 3
    Podsize 4
    Tier 0
    Downlink_speed_Gbps 10
    Downlink_Latency_ns 8831
    Switch_Latency_ns 0
    Bundle 1
    Radix_Down 2
    Radix_Up 1
    Queue_Up 3957
    Tier 1
    Downlink_speed_Gbps 400
    Downlink_Latency_ns 1000
    Switch_Latency_ns 0
    Bundle 1
    Radix_Down 2
    Radix_Up 2
    Queue_Up 1258484
    Tier 2
    Downlink_speed_Gbps 25
    Downlink_Latency_ns 1000
    Switch_Latency_ns 430
    Bundle 1
    Radix_Down 2
transport: {paths: 1, peer_timeout: 51ms}
workload:
  - {from: h7, to: h0, size: 0}
  - {from: h7, to: h0, size: 1044}
  - {from: h0, to: h7, size: 56375, count: 2, depth: 2, op: write}
faults:
  - {kind: break, node: h7, probability: 30%, until: 443966ns}
  - {kind: down, link: agg1-spine1}
