# A message whose receive is waiting takes one trip, as on RC.
fabric: {leaves: 2, spines: 4, host_rate: 400Gbps, link_rate: 400Gbps}
workload: [{from: h0, to: h1, size: 32KiB, count: 200, depth: 1}]
expect: {goodput_gbps: {min: 26.5}}
