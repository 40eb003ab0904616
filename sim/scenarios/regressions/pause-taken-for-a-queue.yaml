# A datagram lies unread while the whole job is stopped, and that is no queue.
seed: 3917
limit: 1.427s
fabric: {spines: 2}
transport: {paths: 1, placement: reverse, peer_timeout: 22ms}
workload:
  - {from: h0, to: h1, size: 16385, count: 2}
faults:
  - {kind: down, node: spine0, at: 18.85us}
  - {kind: pause, node: "h*", at: 9431ns, until: 1151965581ns}
expect:
  messages_failed: {min: 0}
