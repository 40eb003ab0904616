# Small urgent messages pass bulk transfers: h0's in its NIC, and all of them at the switch port
# before h3. Each takes one round trip, so the flow's 200 end long before the bulk does.
fabric: {leaves: 2, spines: 4, hosts_per_leaf: 2, routing: pinned}
workload:
  - {from: h0, to: h3, size: 64, count: 200, start: 200us, priority: 7}
  - {pattern: incast, to: h3, op: write, size: 8MiB}
expect:
  message_p50_us: {max: 7}
  goodput_gbps: {min: 37}
