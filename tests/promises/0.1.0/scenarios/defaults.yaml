# What is left out keeps its meaning: two hosts, four spines, 40 Gb/s, and one message of 1 MiB.
fabric: {}
workload:
  - {from: h0, to: h1}
faults:
  - {kind: delay, link: leaf1-spine3, delay: 1ns}
expect:
  messages_delivered: 1
  bytes_delivered: 1048576
  goodput_gbps: {min: 20, max: 39.11}
  failover_us: null
