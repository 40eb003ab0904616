# An attacker on every path changes or replays one packet in fifty. With a key, that is only loss.
fabric: {spines: 4}
transport: {encrypt: true}
workload:
  - {from: h0, to: h1, size: [1MiB, 300], count: 32, depth: 8}
  - {from: h1, to: h0, op: [write, read], size: 100KiB, count: 16}
faults:
  - {kind: mangle, node: "h*", probability: 2%}
expect:
  messages_failed: {max: 0}
  in_place_percent: {min: 50}
