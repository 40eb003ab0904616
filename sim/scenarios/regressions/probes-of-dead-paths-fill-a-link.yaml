# Half of 49 paths are dead, and their probes bring reports over a link of 10 Mb/s.
seed: 1456
limit: 284ms
fabric:
  kind: file
  mtu: 256
  file: |
    Nodes 4
    Tiers 2
    Podsize 4
    Tier 0
    Downlink_speed_Gbps 40
    Downlink_Latency_ns 490
    Switch_Latency_ns 0
    Bundle 1
    Radix_Down 2
    Radix_Up 4
    Tier 1
    Downlink_speed_Gbps 0.01
    Downlink_Latency_ns 1000
    Switch_Latency_ns 0
    Bundle 2
    Radix_Down 4
    Queue_Down 4691710
    Queue_Up 345755
transport: {paths: 49, peer_timeout: 523ms}
workload:
  - {from: h0, to: h3, size: 0, count: 5, receives: guarded}
  - {from: h1, to: h3, size: 268, receives: roomy}
faults:
  - {kind: down, node: spine0, until: 1186024ns}
  - {kind: down, node: spine1}
