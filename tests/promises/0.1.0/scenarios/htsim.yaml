# htsim's topology, and its matrix with each kind of trigger.
fabric:
  file: |
    Nodes 4
    Tiers 2
    Podsize 4
    Tier 0
    Downlink_speed_Gbps 100
    Radix_Down 2
    Radix_Up 2
    Downlink_Latency_ns 1000
    Switch_Latency_ns 100
    Oversubscribed 1
    Queue_Down 100000
    Queue_Up 100000
    Tier 1
    Downlink_speed_Gbps 100
    Radix_Down 2
    Downlink_Latency_ns 1000
    Bundle 1
transport: {placement: copy}
workload:
  - file: |
      Nodes 4
      Connections 4
      Triggers 3
      0->2 id 1 start 100 size 20000 send_done_trigger 1
      2->1 id 2 trigger 1 size 3000 recv_done_trigger 2
      1->3 id 3 trigger 2 size 400 send_done_trigger 3
      3->0 id 4 trigger 3 size 50
      trigger id 1 oneshot
      trigger id 2 multishot
      trigger id 3 barrier count 1
expect:
  messages_delivered: 4
  bytes_delivered: 23450
