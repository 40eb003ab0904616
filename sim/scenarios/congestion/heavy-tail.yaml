# Flows arrive at random on 128 hosts. Most are short, and most bytes are in the few long ones.
fabric: {kind: fat-tree, k: 8, host_rate: 100Gbps, link_rate: 100Gbps}
workload:
  - {sizes_from: heavy-tail.txt, load: 30%, duration: 1ms}
expect:
  sent_per_needed: {max: 1.01}
  in_place_percent: {min: 85}
