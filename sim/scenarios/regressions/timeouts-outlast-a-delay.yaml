# Long after the reordering had ended, each repair still waited milliseconds for timeouts it had set.
seed: 53857
limit: 224ms
fabric: {link_rate: 10Gbps, link_delay: 246ns, mtu: 256}
transport: {paths: 6, buffers: 0}
workload:
  - {from: h1, to: h0, size: 9, count: 114, depth: 3, receive_delay: 20183ns}
faults:
  - {kind: reorder, node: leaf0, probability: 30%, delay: 1098185ns, until: 7142623ns}
  - {kind: flap, link: leaf0-spine1, period: 128829ns, at: 1407932ns, until: 2174786ns}
