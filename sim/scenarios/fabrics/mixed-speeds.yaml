# The default settings where hosts and links of 10 and 40 Gb/s meet.
fabric:
  kind: file
  file: |
    8 4 8
    4 5 6 7
    0 4 40Gbps 1us 0
    1 4 10Gbps 1us 0
    2 5 40Gbps 1us 0
    3 5 10Gbps 1us 0
    4 6 40Gbps 1us 0
    4 7 10Gbps 1us 0
    5 6 40Gbps 1us 0
    5 7 10Gbps 1us 0
workload:
  - {pattern: all-to-all, size: 1MiB, count: 2, depth: 2}
expect:
  messages_delivered: 24
