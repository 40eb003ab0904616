# Three hosts share four receives and count up one word, on a torus that loses and doubles packets.
fabric: {kind: torus, dimensions: [2, 2]}
workload:
  - {pattern: incast, to: h0, op: [send, fetch-add, send, compare-swap], size: [100, 40KB, 0],
     count: 60, depth: 6, shared_receives: 4}
faults:
  - {kind: loss, node: leaf0, probability: 3%}
  - {kind: duplicate, node: leaf0, probability: 10%}
expect: {messages_delivered: 180}
