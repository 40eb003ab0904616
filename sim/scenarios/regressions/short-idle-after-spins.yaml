# A connection that is active must not ask for a turn after each idle_after, which here is a spin.
seed: 69219
limit: 192.276s
hosts: {copy_rate: 6Gbps}
fabric: {kind: rails, rails: 1, spines: 2, host_rate: 10Mbps, link_rate: 1Gbps, link_delay: 43022ns, pfc: true, scatter_entries: 1}
transport: {paths: 3, peer_timeout: 43.48s, controller: dctcp, lanes: 12, shared_depth: 64, send_depth: 40, served: 1, answers_first: true, first_sequence: 4294966583, idle_after: 1048ns}
workload:
  - {from: h0, to: h1, size: [26206, 4036, 21866], count: 3, depth: 3, op: write, overlap: true, receives: guarded}
  - {from: h0, to: h1, size: [32614, 12289], count: 3, depth: 300, start: 395ns, op: write, overlap: true, receives: guarded}
  - {from: h1, to: h0, size: [16385, 41, 11139, 32250, 52855, 36KiB], count: 4, op: write, overlap: true, priority: 1}
  - {from: h1, to: h0, size: 4KiB, count: 7, depth: 8, receive_delay: 161352ns, op: [send, read, read], overlap: true, priority: 4, receives: roomy}
  - hosts: [h0, h1]
    file: |
      HYBRID_TRANSFORMER model_parallel_NPU_group: 2 ep: 1 all_gpus: 2
      1
      layer -1 8805 none 0 5083 allreduce_dp_ep 55 2024 alltoall 60 378
faults:
  - {kind: loss, link: leaf0-h1, probability: 90%, at: 31218106ns, until: 31225526ns}
  - {kind: restart, node: h0, at: 4980042ns}
  - {kind: reorder, link: leaf0-h0, one_way: true, probability: 0.2%, delay: 376ns, until: 147404512ns}
  - {kind: break, node: h0, probability: 0.2%, until: 147404512ns}
  - {kind: down, link: spine1-leaf0, one_way: true, at: 23574113ns}
expect:
  messages_failed: {min: 0}
