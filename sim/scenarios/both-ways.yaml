# Reports share each link with the data that goes the other way.
fabric: {routing: pinned}
workload:
  - {from: h0, to: h1, size: 1MiB, count: 64, depth: 8}
  - {from: h1, to: h0, size: 1MiB, count: 64, depth: 8}
expect:
  goodput_gbps: {min: 76}
  in_place_percent: {min: 99}
