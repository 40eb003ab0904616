# h1 is on the switch of h0, and h2 is 100 us away. A fair share gives the near flow its 32 MiB in 5.5 ms.
payload: none
fabric:
  file: |
    5 2 4
    3 4
    0 3 100Gbps 1us 0
    1 3 100Gbps 1us 0
    2 4 100Gbps 1us 0
    3 4 100Gbps 100us 0
workload:
  - {from: h2, to: h0, size: 1MiB, count: 300, depth: 8}
  - {from: h1, to: h0, size: 32MiB, start: 3ms}
expect:
  message_max_us: {max: 11000}
