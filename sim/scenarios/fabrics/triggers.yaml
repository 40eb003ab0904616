# Two hosts gather at a third, which then answers each in turn. Its link needs 205 us for each of the
# four transfers, and the triggers keep the answers from overlapping the rest.
fabric: {kind: fat-tree, k: 4, pfc: true}
workload:
  - file: |
      Nodes 16
      Connections 4
      Triggers 2
      4->0 id 1 start 0 size 1000000 recv_done_trigger 1
      8->0 id 2 start 0 size 1000000 recv_done_trigger 1
      0->4 id 3 trigger 1 size 1000000 send_done_trigger 2
      0->8 id 4 trigger 2 size 1000000
      trigger id 1 barrier count 2
      trigger id 2 oneshot
expect:
  messages_delivered: 4
  duration_us: {min: 818, max: 1200}
  switch_drops: 0
