# Round trips included the wait for lost reports, and so each wait was longer than the last.
seed: 24319
limit: 240ms
fabric: {link_delay: 4015ns, mtu: 1024, routing: spray}
transport: {paths: 1, send_depth: 5}
workload:
  - {from: h0, to: h1, size: 4285, count: 2, depth: 2}
  - {from: h0, to: h1, size: 998, count: 6}
faults:
  - {kind: break, node: h0, probability: 50%, until: 4781672ns}
  - {kind: down, link: leaf1-spine1}
