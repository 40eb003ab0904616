# Every key of a leaf-spine and of the transport, every fault, and every metric. The bounds are
# those that any correct transport meets.
version: 1
name: faults
seed: 18446744073709551615
limit: 1min
fabric:
  kind: leaf-spine
  leaves: 2
  spines: 4
  hosts_per_leaf: 2
  host_rate: 10 Gb/s
  link_rate: 10G
  link_delay: 1.5us
  buffer: 1.5 MiB
  ecn: [40KB, 160KB]
  pfc: false
  mtu: 2048
  routing: pinned
  scatter_entries: 1
  queue_pair_cache: {entries: 256, miss: 1us}
transport:
  kind: mprud
  paths: 4
  placement: reverse
  peer_timeout: 5s
  controller: default
  lanes: 16
  lane_depth: 64
  slots: 4096
  shared_depth: 256
  send_depth: 128
  buffers: 1_000
  served: 16
  transmissions: 4096
  answers_first: true
  idle_after: 1s
  first_sequence: 4294967290
workload:
  - {from: h0, to: h2, size: [100KB, 64KiB], count: 40, depth: 4, start: 0, receive_delay: 10 µs}
  - {from: h1, to: h3, size: 1e3, count: 2, start: 2ms}
faults:
  - {kind: down, link: leaf0-spine0, at: 200us, until: 600us}
  - {kind: flap, node: spine1, period: 100us, at: 1ms, until: 1.2ms}
  - &chance {kind: loss, link: "spine*-leaf1", probability: 0.1%, one_way: true}
  - {<<: *chance, kind: duplicate}
  - {<<: *chance, kind: corrupt, probability: 0.001}
  - {<<: *chance, kind: reorder, delay: 5us}
  - {kind: drop, link: h0-leaf0, packets: [1, 7]}
  - {kind: delay, link: leaf0-spine2, delay: 250ns}
  - {kind: rate, link: leaf0-spine3, rate: 5Gbps}
  - {kind: pause, node: h2, at: 1.5ms, until: 1.6ms}
  - {kind: restart, node: h1, at: 100us, until: 200us}
  - {kind: refuse, node: h0, probability: 1%, at: 700us, until: 800us}
  - {kind: break, node: h2, probability: 1%, at: 800us, until: 900us}
expect:
  messages_posted: 42
  messages_delivered: 42
  messages_failed: 0
  bytes_delivered: 3312720
  bytes_wrong: 0
  duration_us: {min: 2.6ms}
  goodput_gbps: {max: 10}
  in_place_percent: {min: 0, max: 100}
  sent_per_needed: {min: 1}
  message_p50_us: {min: 50}
  message_p99_us: {min: 80}
  message_max_us: {min: 80}
  flow_max_us: {min: 2600}
  fairness: {min: 0, max: 1}
  failover_us: {min: 0, max: 1min}
  reuse_us: {min: 0}
  switch_drops: {min: 0}
  queue_pairs_max: {min: 1}
  packets: {min: 1600}
