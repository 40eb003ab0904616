# A long path holds more chunks than the receiver's NIC has slots for, so most slots are deferred.
# Faults then shift, flush and starve those lanes.
fabric: {spines: 2, routing: pinned, buffer: 8MiB, mtu: 1024}
transport: {lane_depth: 128, slots: 512}
workload:
  - {from: h0, to: h1, size: 300001, count: 120, depth: 32}
faults:
  - {kind: delay, link: "leaf0-spine*", delay: 400us}
  - {kind: loss, link: leaf0-spine0, probability: 0.1%, at: 3ms}
  - {kind: duplicate, link: leaf0-spine1, probability: 0.1%, at: 3ms}
  - {kind: pause, node: h1, at: 6ms, until: 6300us}
  - {kind: break, node: h1, probability: 0.02%, at: 7ms}
expect:
  messages_delivered: 120
