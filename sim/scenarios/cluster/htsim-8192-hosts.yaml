# As large as most of the .topo files that ship with uet-htsim. Only hosts that take part cost memory.
fabric:
  file: |
    Nodes 8192
    Tiers 2
    Podsize 8192
    Tier 0
    Downlink_speed_Gbps 100
    Radix_Down 128
    Radix_Up 4
    Downlink_Latency_ns 500
    Tier 1
    Downlink_speed_Gbps 100
    Radix_Down 64
    Downlink_Latency_ns 500
workload:
  - {from: h8191, to: h0, size: 100KB}
expect:
  messages_delivered: 1
