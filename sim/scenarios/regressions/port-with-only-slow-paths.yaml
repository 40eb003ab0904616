# Only slow paths reach one of the ports, and its lanes must be fed all the same.
seed: 9812
limit: 314ms
fabric:
  kind: file
  file: |
    9 4 13
    0 1 2 3
    4 0 10Gbps 1us 0
    5 0 10Gbps 1us 0
    6 0 10Gbps 1us 0
    7 1 10Gbps 1us 0
    8 1 10Gbps 114ns 0
    1 0 10Gbps 1us 0
    2 1 10Gbps 1us 0
    3 1 25Gbps 47485ns 0
    4 2 10Gbps 1us 0
    5 3 10Gbps 1us 0
    6 3 10Gbps 1us 0
    7 1 10Gbps 1us 0
    8 2 10Gbps 114ns 0
transport: {paths: 7}
workload:
  - {from: h4, to: h5, size: 68592, count: 4, receives: guarded}
