# SimAI's topology format: NODES GPUS_PER_SERVER NVSWITCHES SWITCHES LINKS GPU_TYPE.
# Each GPU has a link to its NVSwitch (4, 5) and one to its rail (6, 7).
fabric:
  file: |
    9 2 2 3 10 H100
    4 5 6 7 8
    0 4 1800Gbps 0.00002ms 0
    0 6 100Gbps 0.001ms 0
    1 4 1800Gbps 0.00002ms 0
    1 7 100Gbps 0.001ms 0
    2 5 1800Gbps 0.00002ms 0
    2 6 100Gbps 0.001ms 0
    3 5 1800Gbps 0.00002ms 0
    3 7 100Gbps 0.001ms 0
    6 8 400Gbps 0.001ms 0
    7 8 400Gbps 0.001ms 0
workload:
  - {from: h0, to: h3, size: 1MiB, count: 8, depth: 8}
expect:
  messages_delivered: 8
  goodput_gbps: {min: 60, max: 100}
