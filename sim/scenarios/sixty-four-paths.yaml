# Each path's window is far below one datagram, and together they still fill the link.
fabric: {spines: 64, routing: pinned}
transport: {paths: 64}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 64, depth: 8}
expect:
  goodput_gbps: {min: 38.5}
  in_place_percent: {min: 99}
