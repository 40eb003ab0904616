# Late receivers fill the parking pool. A gap that cannot be parked must not be sent again and again.
fabric: {leaves: 2, spines: 4, routing: pinned}
workload:
  - {size: 4000, count: 1000, depth: 1000, receive_delay: 100ms}
  - {size: 4000, count: 1000, depth: 1000, receive_delay: 100ms}
  - {size: 4000, count: 1000, depth: 1000, receive_delay: 100ms}
  - {size: 4000, count: 1000, depth: 1000, receive_delay: 100ms}
  - {size: 4000, count: 1000, depth: 1000, receive_delay: 100ms}
  - {size: 4000, count: 1000, depth: 1000, receive_delay: 100ms}
expect:
  sent_per_needed: {max: 1.05}
