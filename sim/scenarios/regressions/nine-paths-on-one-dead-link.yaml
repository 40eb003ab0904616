# All nine paths of one connection hash onto the dead spine.
seed: 578651
limit: 209ms
fabric: {spines: 2, hosts_per_leaf: 3}
transport: {paths: 9, lanes: 12, idle_after: 2526ns}
workload:
  - {from: h2, to: h4, size: 0}
  - {from: h2, to: h4, size: 0}
faults:
  - {kind: down, link: spine0-leaf1}
