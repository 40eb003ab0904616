# More segments follow a lost one than can be parked.
fabric: {leaves: 2, spines: 2, host_rate: 100Gbps, link_rate: 100Gbps, buffer: 32MiB}
workload: [{from: h0, to: h1, size: 3000, count: 40000, depth: 4096}]
faults:
  - {kind: delay, link: "leaf0-spine*", delay: 500us}
  - {kind: loss, link: "leaf0-spine*", probability: 0.01%}
expect: {messages_delivered: 40000, sent_per_needed: {max: 1.5}}
