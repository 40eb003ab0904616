# The receiver was packed between probes, and so never tried another label for its lost answers.
seed: 919
limit: 205ms
fabric: {spines: 2}
transport: {paths: 1, peer_timeout: 28ms, lanes: 12, idle_after: 308134ns}
workload:
  - {from: h0, to: h1, size: 0}
faults:
  - {kind: down, link: leaf1-spine1}
