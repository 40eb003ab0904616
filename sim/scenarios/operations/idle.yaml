# The connection is packed away while it waits for its start, and again between operations.
fabric: {leaves: 2, spines: 4, routing: pinned}
transport: {idle_after: 50us, peer_timeout: 20ms}
workload:
  - {op: [send, write, read, write-imm], size: [100, 300000, 5000], count: 24, start: 30ms, receive_delay: 1ms}
faults:
  - {kind: loss, link: "leaf0-spine*", probability: 2%}
  - {kind: pause, node: h0, at: 32ms, until: 36ms}
  - {kind: down, node: spine0, at: 5ms}
expect:
  messages_delivered: 24
