# A repair that leaves as soon as a probe is answered meets this link at the same point of its
# cycle each time, when it is down.
seed: 50940
limit: 823ms
fabric: {spines: 2, host_rate: 10Gbps, link_delay: 13222ns, routing: pinned}
transport: {paths: 3, peer_timeout: 164ms, encrypt: true}
workload:
  - {from: h0, to: h1, size: 1542}
faults:
  - {kind: flap, link: "spine0-*", one_way: true, period: 32044ns, at: 9544ns}
  - {kind: mtu, link: spine1-leaf0, mtu: 661}
expect:
  messages_failed: {min: 0}
