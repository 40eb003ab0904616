# Both ends are stopped for four times peer_timeout, one of them 30 ms before the other. Neither
# may count its own pause as the other's silence.
limit: 5s
fabric: {spines: 3}
transport: {peer_timeout: 500ms}
workload:
  - {from: h0, to: h1, size: 128KiB, count: 60, depth: 4}
  - {from: h1, to: h0, op: [write, read], size: 40KB, count: 100, depth: 2}
faults:
  - {kind: pause, node: h0, at: 700us, until: 2010ms}
  - {kind: pause, node: h1, at: 30ms, until: 2050ms}
expect: {messages_delivered: 160, duration_us: {max: 2200ms}}
