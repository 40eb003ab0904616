# A chunk's back piece always followed its front into a full buffer, and was dropped for ever.
seed: 7954
limit: 201ms
fabric: {spines: 1, host_rate: 100Gbps, link_rate: 100Gbps, buffer: 4190, queue_pair_cache: {entries: 1, miss: 357ns}}
transport: {paths: 1, buffers: 1}
workload:
  - {from: h0, to: h1, size: 29378, count: 2}
