# A dead spine takes half of all datagrams. One lane must not get all of a small window, which makes
# reports long, and news that was in a lost part of one must not count as a long round trip.
seed: 128972
limit: 68.406s
fabric: {leaves: 3, spines: 2, hosts_per_leaf: 3, buffer: 18699, ecn: [183260, 365051], mtu: 256, routing: adaptive, queue_pair_cache: {entries: 5, miss: 326ns}}
transport: {paths: 1, placement: reverse, peer_timeout: 33ms, controller: dctcp, lanes: 12, shared_depth: 64, first_sequence: 4294967069, idle_after: 2218ns}
workload:
  - {from: h0, to: h8, size: 4203046, op: [read, read, send], receives: guarded}
faults:
  - {kind: break, node: h8, probability: 90%, until: 3439108ns}
  - {kind: rate, link: "spine*-leaf0", rate: 10Gbps, at: 759432ns, until: 760436ns}
  - {kind: pause, node: h8, at: 530006ns, until: 595934ns}
  - {kind: down, node: spine0}
