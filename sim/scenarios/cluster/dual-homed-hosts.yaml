# The shape of HPCC's own mix/ali_32host_10rack.txt: every host has a link to each of two ToRs.
fabric:
  file: |
    4 2 4
    2 3
    0 2 25Gbps 1000ns 0
    0 3 25Gbps 1000ns 0
    1 2 25Gbps 1000ns 0
    1 3 25Gbps 1000ns 0
workload:
  - {from: h0, to: h1, size: 1MiB, count: 8, depth: 8}
expect:
  messages_delivered: 8
  goodput_gbps: {min: 30}
